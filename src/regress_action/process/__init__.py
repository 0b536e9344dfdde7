"""Every child process starts here, and here its output becomes data."""
