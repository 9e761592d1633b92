"""The database: sessions, locked transactions, states, encryption, the schema and its tables."""
