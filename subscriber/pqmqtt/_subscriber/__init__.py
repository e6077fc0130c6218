"""The running subscriber: frames come in from the broker, and go into the store."""
