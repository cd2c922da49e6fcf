"""The numeric model: each element is predicted, and its residual coded in one step."""
