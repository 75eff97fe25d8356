"""Tables and answers as text and as HTML. It knows nothing of the records that it shows."""
