"""What differs between the frameworks that can be measured. The runner imports this too."""
