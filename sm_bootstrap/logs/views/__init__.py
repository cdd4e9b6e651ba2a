"""From clouds and images to the few numbers that show motion, as each message arrives."""
