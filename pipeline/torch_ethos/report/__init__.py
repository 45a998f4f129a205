"""What a compile found out, for people and for tools."""
