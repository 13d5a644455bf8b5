"""What a fit minimises: a loss, and for each factor its penalties, constraint and fixed columns."""
