"""What runs inside the guest: the hosts, the managers, the probes and the scenarios."""
