"""The values that go into queries and come out of them, and the states that rows pass through. None does I/O."""

from harvester_db.rows.batch import Batch, Committed, Scoring
from harvester_db.rows.captures import (
    CHALLENGE_NOTE,
    ERROR_NOTE,
    LOGIN_FAILED_NOTE,
    METHOD_NOTE,
    Capture,
    File,
    FileState,
    Original,
    Superseded,
    Usage,
    counted_status,
)
from harvester_db.rows.jobs import Figures, Job, JobState, Lease, Plan, Removal, Restraint, Seed, Terms
from harvester_db.rows.priorities import BACK_OF_QUEUE, RANK, RETRY_PENALTY, place_in_rank, rescored
from harvester_db.rows.queues import (
    CHALLENGED,
    Domain,
    Finding,
    FindingState,
    Lesson,
    Outage,
    Queue,
    Release,
    Server,
    TakeOrder,
)
from harvester_db.rows.url_states import ARCHIVED_ALREADY, NOT_DUE, UrlEvent, UrlState
from harvester_db.rows.urls import Candidate, JudgeAgain, Outcome, Pending, Ration, Recall, Trail
