ibsmd(8)

# NAME

ibsmd - InfiniBand subnet manager

# SYNOPSIS

*ibsmd* [*-F* _file_] [*-g* _guid_] [*-p* _priority_] [_flag_...]

*ibsmd --check-config* [_flag_...]

# DESCRIPTION

*ibsmd* discovers an InfiniBand subnet, assigns LIDs, routes it free of credit
loops, activates its ports, repairs it after faults and answers the hosts'
queries. With no configuration it runs on the first InfiniBand port with a link
and brings up one open partition with IPoIB. If no port has a link, it takes the
first that gets one. It then keeps to that port's GUID, also through a reset of
the adapter.
RoCE needs no subnet manager.

It logs *SUBNET UP* when every port that it found is active and routed; until
then it says what is missing and keeps trying. If the subnet has a master
already, the usual election decides between them, and a standby writes nothing.

It has been tested on simulated fabrics only, not on hardware.

# OPTIONS

Flags override the files. Every option of *ibsmd.yaml*(5) is also a flag, as in
*--sweep-interval 500ms*, and every flag of *opensm*(8) is recognised.

*-F*, *--config* _file_
	Read this file: YAML if it is named _\*.yaml_ or _\*.yml_, otherwise an
	_opensm.conf_.

*--check-config*
	Check the flags and all files, list those that were read, and exit. No port
	is opened.

*--observe*
	Only watch a fabric that another manager runs. The port is not marked as a
	manager's, nothing but Gets is sent, and no second has more SMPs than
	*--observe-rate* (10,000). See *doctor*, *audit* and *survey* in
	*ibsmctl*(8).

*-g*, *--guid* _guid_
	Run on the port with this GUID, as *ibstat -p* lists them.

*--device* _name_ [*--port* _number_]
	Run on this device, such as mlx5_0.

*-p*, *--priority* _0-15_
	The manager with the highest priority becomes master.

*-P* _file_
	Read partitions in the format of OpenSM's _partitions.conf_.

*-R* _engine_[,_engine_...]
	The routing engines to try. The default, *auto*, suits any topology.

*-l*, *--lmc* _0-7_
	Give each adapter port 2 to this power LIDs.

*-s* _seconds_
	The time between checks for changes that sent no trap; 0 turns them off.

*-f* _file_
	Log here. See *LOGGING*.

*--log-level* *error*|*warning*|*info*|*debug*
	The least severe events to log.

*-o*, *--once*
	Exit once this manager has the subnet up. Nothing then answers the hosts'
	queries, so IPoIB does not work. As a standby, it waits.

*-B*, *--daemon*
	Go into the background once the port is open. If the start fails, the
	command says why and exits with its status.

*-J*, *--pidfile* _file_
	Keep the process ID here while running. A file that a running *ibsmd* holds
	is refused.

*-h*, *--help*; *--version*
	Print the flags or the version, and exit.

# LOGGING

The log goes to standard error; under systemd to the journal, with the fields
IBSMD_EVENT and IBSMD_NODE; with *-B* to syslog. *-f* takes a file, which is
appended to, or one of *stdout*, *stderr*, *syslog* and *journal*. If the file
cannot be opened, the log goes where it would without *-f*.
*ibsmctl log-level* changes the level at once.

Logging never delays the fabric. Up to 8 MiB wait for a slow reader; beyond that,
or on a full disk, lines are dropped and their number is logged later. An event
loop that stalls for over a second is logged too.

# SIGNALS

*SIGTERM*, *SIGINT*
	Hand the subnet to a standby if there is one, save the state and exit. The
	switches keep forwarding. A second signal cuts the handover short. If the
	port does not close within 10 seconds, SIGALRM ends the process.

*SIGHUP*
	Read the files again. After any error the running configuration stays.
	*ibsmctl reload* does the same and prints the outcome.

*SIGUSR1*
	Reopen the log file after it was rotated.

# SYSTEMD

Installing starts nothing. For one subnet:

	systemctl enable --now ibsmd

On a host with ports on several subnets, run an instance for each port GUID.
Each has its own state and console:

	systemctl enable --now ibsmd@0x0002c90300a1b2c1++
ibsmctl -S /run/ibsmd/0x0002c90300a1b2c1 status

Flags go into IBSMD_OPTIONS in _/etc/default/ibsmd_, or for an instance in
_/etc/default/ibsmd-GUID_. The service is ready once its port is open, which may
be before the subnet is up; *systemctl status* shows which. It is restarted if it
fails or its event loop hangs for 30 seconds, but not after a configuration
error. It cannot read home folders, and can write only to its state and runtime
folders and to _/var/log/ibsmd_, so it needs no *-J* and ignores *-B*.

Upgrading the Debian package restarts nothing: restart the standbys, then the
master. Removing it stops every instance, and purging it deletes the state and
the logs. It rotates _/var/log/ibsmd/\*.log_ weekly.

# FILES

_/etc/ibsmd/ibsmd.yaml_
	The configuration. Without it, OpenSM's files are read from _/etc/opensm_,
	_/etc/rdma_ or _/usr/local/etc/opensm_.

_/var/lib/ibsmd_
	LIDs, groups, keys, events and rates, by port GUID, and which port was last used.
	OSM_CACHE_DIR overrides it.

_/run/ibsmd/console.sock_
	The console. RUNTIME_DIRECTORY overrides the folder.

_/dev/infiniband/umad\*_, _/dev/infiniband/issm\*_
	The port, from the kernel's ib_umad module. Access to these is the only
	privilege that *ibsmd* needs.

A state or runtime folder that cannot be written is logged, and the subnet is
managed without it.

# EXIT STATUS

0 after a clean stop, 1 if the port cannot be used at the start or that fails
otherwise, and 2 for an error in the flags or files.

# SEE ALSO

*ibsmctl*(8), *ibsmd.yaml*(5), *ibstat*(8), and the manual in
_/usr/share/doc/ibsmd_.
