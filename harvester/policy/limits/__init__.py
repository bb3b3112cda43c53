"""When a queue, a site or a job has had enough."""
