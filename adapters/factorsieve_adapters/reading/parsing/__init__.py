"""From bytes and cells to tables of dates, names and numbers."""
