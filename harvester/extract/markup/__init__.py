"""Links in HTML, CSS and JavaScript."""
