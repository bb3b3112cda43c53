"""The queries on users, the audit log and webhooks."""
