"""The way a result travels: admit, log, project, query."""
