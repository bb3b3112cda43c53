"""The queries on harvests, runs, jobs, domains, templates and the fleet."""
