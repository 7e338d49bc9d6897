"""The utility study: many releases of each variant, and how well analyses of them hold up."""
