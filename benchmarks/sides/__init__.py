"""Each side of the speed benchmark runs in a process of its own. `peers` imports nothing of sslcore."""
