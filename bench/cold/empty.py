"""Does nothing, so its time is that of starting and stopping the VM."""
