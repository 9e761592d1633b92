"""OpenAI's Chat Completions protocol, which most other servers copy."""
