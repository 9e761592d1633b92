"""`make bench`: how many live chats one core carries. docs/performance.md has the method."""
