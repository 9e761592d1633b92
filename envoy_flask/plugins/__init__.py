"""Finding an app's plugins, reading their settings, and listing what they offer."""
