"""What methods are made of. Every other module in `sslcore.methods` is one method."""
