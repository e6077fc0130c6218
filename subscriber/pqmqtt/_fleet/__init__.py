"""What an owner does to devices: provisioning them, and sending them commands."""
