"""AgentDojo, played through the real turn by a model that obeys every injection."""
