"""What the three wire protocols share: the connection, server-sent events and reply limits."""
