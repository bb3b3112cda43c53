"""The values that go into queries and come out of them, and the states that rows pass through. None does I/O."""

from harvester_db.model.batch import Batch, Committed, Scoring
from harvester_db.model.captures import (
    CHALLENGE_NOTE,
    ERROR_NOTE,
    LOGIN_FAILED_NOTE,
    METHOD_NOTE,
    NO_PART_NOTE,
    Capture,
    File,
    FileState,
    Original,
    Superseded,
    Usage,
    counted_status,
)
from harvester_db.model.jobs import (
    BROWSER_CHANNEL,
    IMPORTED,
    Figures,
    Job,
    JobSeed,
    JobSnapshot,
    JobState,
    JobTerms,
    Lease,
    Removal,
    Restraint,
    SeedAlert,
)
from harvester_db.model.priorities import BACK_OF_QUEUE, RANK, RETRY_PENALTY, place_in_rank, rescored
from harvester_db.model.queues import (
    CHALLENGED,
    DomainRow,
    Finding,
    FindingState,
    Outage,
    Queue,
    QueueRelease,
    ServerRow,
    TakeOrder,
    TrapState,
)
from harvester_db.model.url_states import ARCHIVED_ALREADY, FOUND_ON_REPLAY, NOT_DUE, UrlEvent, UrlState
from harvester_db.model.urls import (
    Candidate,
    DistinctLimit,
    JudgeAgain,
    PartKind,
    PendingUrl,
    Recall,
    StreamPart,
    Surplus,
    Trail,
    UrlOutcome,
)
