"""Change points, alerts, bisections and notifications."""
