"""The search for a short code: segment, propose, price, select. No decoder imports it."""
