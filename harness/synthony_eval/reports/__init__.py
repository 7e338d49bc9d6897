"""The parts that pages and terminal reports share."""
