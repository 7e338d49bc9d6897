"""The synthesis toolkit, which measures the oracle and makes and checks releases of a table."""
