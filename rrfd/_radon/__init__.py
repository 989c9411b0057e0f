"""The paper's descriptor: projections, plans, the Radon keys and their divergence."""
