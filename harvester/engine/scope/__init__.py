"""The steps that ask whether a queued URL is still within the job's scope and quotas."""
