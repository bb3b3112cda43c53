"""What a shift holds of a job: the URL in progress, settings, queues, hosts and results."""
