"""From the user's tables to arrays, and new tables to the same columns. Only here is patsy."""
