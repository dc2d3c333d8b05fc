"""From tables to rows on one calendar: compounded, joined and derived."""
