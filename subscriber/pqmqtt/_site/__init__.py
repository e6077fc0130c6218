"""The site folder: its configuration, keys and broker logins."""
