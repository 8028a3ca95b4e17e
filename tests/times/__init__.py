"""When samples were taken: in captures, in reports, and in other viewers."""
