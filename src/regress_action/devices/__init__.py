"""Finds the devices that a job may measure on, and locks them. Nothing here changes their settings."""
