"""Plan, execute, log and resume runs. A run is one agent, prompt and model on a suite's cases."""
