"""What is tested: the plug-in interface, array transport and the built-in backends."""
