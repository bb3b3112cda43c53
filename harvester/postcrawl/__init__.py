"""What is done with a job after its crawl: closing, verification, QA, export and replay."""
