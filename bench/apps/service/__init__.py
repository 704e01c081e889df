"""A shop's API on FastAPI and SQLAlchemy, and the means to call it within the process."""
