ibsmctl(8)

# NAME

ibsmctl - look at and steer the ibsmd InfiniBand subnet manager

# SYNOPSIS

*ibsmctl* [*--json*] [*-S* _socket_] [*--color* _when_] [_command_ [_argument_...]]

# DESCRIPTION

*ibsmctl* talks to a running *ibsmd*(8), master or standby. When something is
wrong, start with *ibsmctl doctor*.

With no command it is interactive, with history and completion. If standard
input is not a terminal, it runs each line as a command and stops at the first
that fails.

Root, the daemon's user and the members of its *console_group* may look. Only
the first two may act. A command that acts answers when it has taken effect.

# OPTIONS

*--json*
	Print JSON: an array for a listing, otherwise an object. With
	*events --follow*, one object to a line.

*-S*, *--socket* _socket_
	The daemon's socket, its folder, or an instance of *ibsmd@.service*.
	Needed only where several managers run on one host.

*--color* *auto*|*always*|*never*
	The default is colour only on a terminal.

*-h*, *--help*; *-V*, *--version*

# NAMING A NODE

A _node_ is a LID, a node or port GUID, a name, or a name's short form: its
first word, which is the host's for "node12 mlx5_0", or "leaf3" for a managed
switch's "MF0;leaf3:MQM8700/U1". Letter case does not matter. A listing also
takes a shell pattern such as 'leaf\*'. A _port_ may follow as a word of its
own, as _node_:_port_, or as messages write it: 'leaf3 port 7'. Numbers are
tried before names.

A server's name means all its adapters, and a _node_ may be a list as Slurm
writes them: 'gpu[001-064],gpu070', 'spine[1-4]:7'. In a listing, its items may
be patterns, and a note names those that match nothing. [12] is twelve if there
is such a node, and otherwise 1 or 2.

*port*, *drain*, *undrain* and *routes* run once for each node, for up to 1,024,
and stop at the first failure. They do nothing if an item matches no node, or if
two nodes have one name. *path* pairs off two lists of one length, as the rails
of two servers, and otherwise goes from each to each. With *--json*, several
replies make an array.

# COMMANDS THAT LOOK

*status*
	This manager, the others, the fabric, the routing engine and why it was
	chosen, and any warnings.

*doctor* [*--topology* _file_] [*--all*]
	What is wrong, worst first, each with its place, its evidence and
	its remedy. *--topology* also compares the cabling with a saved
	*ibnetdiscover*(8) file, or with a design: a _.csv_ file whose rows are
	_name_,_port_,_name_,_port_. The default is the daemon's
	*expected_topology*. Five findings of a kind are shown, or more with
	*--all*.

*doctor* [*--job* _job_|*--hosts* _hostlist_] [*--since* _time_ [*--until* _time_]] [*--all*]
	Why a job is slow. It looks only at the cables that those hosts use, and
	adds congestion and whose traffic causes it, poor routes and scattered
	hosts. With *--since*, it tells of that time instead of the present.

*top* [_node_ [_port_]] [*--job* _job_|*--hosts* _hostlist_] [*--since* _time_ [*--until* _time_]] [*--top* _n_] [*--once*]
	The _n_ ports that send the most and the _n_ that wait the most, as shares
	of line rate. The default is 10, and 0 lists every port. A terminal is shown
	them anew every 2 s, unless *--once* is given. A week of rates is kept.

*events* [_node_ [_port_]] [*-f*|*--follow*] [*--since* _time_] [*-n*|*--last* _count_] [*--severity* _level_] [*--event* _type_]
	The last 20,000 events, kept across restarts and takeovers. A _time_ is a span such as
	10m or 2h, a time such as '2026-03-01 14:30', or 14:30 for the last time
	that the clock showed that. *--node* _node_ is the same as _node_.
	*--follow* waits for a daemon that stops, and goes on where it was.

*event-types*
	Every _type_ of event, with its severity and the latest of that type.

*changes* [*--since* _time_] [*--all*]
	What has changed in the last 24 hours: nodes that were replaced, switches and
	cables that are gone, new or back, and the last other event of each type and
	place. Ten of a kind are shown, or more
	with *--all*.

*audit*
	On an observer: the black holes, credit loops and bandwidth of the
	master's tables, and what ibsmd's routes would change and gain. The exit
	status is 1 if there is a black hole or a credit loop.

*sms*
	All subnet managers, and how far behind each standby is.

*nodes* [_node_] [*--type* _type_]
	Nodes, absent ones too, and where each host is or was cabled. A _type_
	is *switch*, *host*, *router* or *helper* (an adapter inside a switch).

*ports* [_node_ [_port_]] [*--type* _type_] [*-p*|*--problems*]
	Ports, with their state, link, neighbour and health.

*inventory*; *inventory nodes* [_node_] [*-p*|*--problems*]
	How many devices have each model and firmware version; or each device, with
	its location. Those unlike most others are marked, and *--problems* lists
	only them. The devices are asked anew, which needs the right to act.

*inventory cables* [_node_ [_port_]]
	The vendor, part number and serial number at each end of a cable, read from
	NVIDIA's devices. It needs the right to act.

*vports* [_node_ [_port_]] [*--problems*]
	Virtual ports (SR-IOV), with their LIDs and P_Keys, and why any is kept out.

*links* [_node_ [_port_]] [*-p*|*--problems*]
	Each cable once, with its health and a day's drops and errors.

*counters* [_node_ [_port_]] [*-p*|*--problems*]
	Traffic and errors of ports.

*path* _from_ _to_ [*--pkey* _pkey_]
	Each hop, and the SL, MTU, rate and P_Key that the SA would give; or why
	there is no path.

*routes* _switch_ [_port_]
	A switch's forwarding table, or the part that leaves by one port.

*balance* [_switch_]
	For each cable between switches, the LIDs and the pairs of hosts that
	are routed over it.

*jobs*
	Jobs, the share of line rate that their collectives can expect, and the cable
	that slows each most.

*groups*; *members* _mgid_
	Multicast groups; the members of one, by MGID or MLID.

*partitions* [_partition_]
	Partitions; or the members of one, given by name or P_Key.

*partition of* _node_ [_port_]
	The partitions that a host is in, and the index of each in its table.

*services*
	Services registered with the SA.

*config show*
	The settings in force as YAML, with their origins and without keys.

# COMMANDS THAT ACT

*sweep* [_node_]
	Read the whole fabric, or some nodes, again.

*sweep off*; *sweep on*
	Stop and resume reacting to traps and to the light sweep. A manager
	that starts or takes over has sweeps on, since it must bring the fabric up.

*rebalance* [*--new-lanes*] [*-n*|*--dry-run*] [*--force*]
	Compute all routes afresh instead of repairing them. Where routing uses
	several lanes, each pair of hosts keeps its own. *--new-lanes* assigns them
	anew, which is safe only between jobs: connections keep their old SL.
	Without it, a rebalance spares the hosts as a drain does. *--dry-run* and
	*--force* are as for *drain*.

*job start* _job_ _hostlist_; *job end* _job_
	Fit the routes to a job's hosts to its collectives, and return once they are
	written; or forget the job, which moves nothing. The list is Slurm's, such as
	gpu[001-064],gpu070, in rank order. A host is all adapters whose name begins
	with that word. An unknown host is named and skipped, and one that is in
	another job moves to this one.

*reload* [*-n*|*--dry-run*]
	Read the configuration again. On an error the running one stays.
	*--dry-run* only lists the settings that would change, and the ports
	that would gain or lose a partition.

*drain*; *undrain* _switch_ [_port_] [*-n*|*--dry-run*] [*--force*]
	Move all routes off a switch or a cable between switches, or back. No
	pair of hosts is unrouted at any moment; a drain that would cut anything
	off is refused. With several lanes, the routes cannot always move without
	a gap. That is refused too, unless *--force* accepts the gap.
	A drain outlasts a restart or a failover. *undrain* also ends damping.
	*--dry-run* changes nothing. It says how many routes would move, which
	pairs of hosts would have such a gap, and the bandwidth before and after.

*forget* _node_ [_port_]
	Stop missing nodes that are gone for good or, with a port, a cable. Their
	drops and drains are forgotten. A replaced node is forgotten unasked.

*port disable*; *port enable*; *port reset* _node_ [_port_]
	Take a link down, let it come up, or have it train again. These act on
	the switch's end of the cable, and refuse to cut off the manager. A
	switch port stays disabled until *port enable*, also when its switch
	reboots, the manager restarts or a standby takes over.

*port key* _node_ [_port_]
	Print the M\_Key that a port holds, for the *-y* option of
	infiniband-diags. A switch has one key for all its ports.

*port trust* _node_ [_port_]
	With *m\_key\_per\_port*, a cable that has led to a host gets no key
	that was made for another, and no switch is accepted on it. This lifts
	both for what you have just plugged in there. A host that lies about
	itself can then get another port's key.

*handover* [_node_]
	Make a standby the master: the one on that node, or the best.

*priority* [_priority_]
	Show or set this manager's priority, 0 to 15, until it restarts.

*log-level* [*error*|*warning*|*info*|*debug*]
	Show or set what is logged.

*counters poll*
	Read all port counters now.

*counters clear* [_node_ [_port_]]
	After a repair: forget the errors and drops of these cables, or of all,
	and clear the error counters at both ends.

*counters interval* [_span_]
	Show or set how often counters are read; 0 is never.

# COMMANDS FOR TENANTS

A tenant is a partition that no file states. It outlasts reloads, restarts and
takeovers. A _partition_ is a name or a P_Key. _members_ are port GUIDs, which
need not be on the fabric, or hosts as for *job start*. A change returns once it
is stored and the ports that are present hold their keys.

*partition create* _partition_ [_members_]... [*--pkey* _pkey_] [*--membership* *full*|*limited*|*both*] [*--index0*] [*--ipoib*] [*--mtu* _bytes_] [*--rate* _gbps_] [*--sl* _sl_]
	Make a tenant. *--index0* puts its key at index 0 of its members, those
	added later too. The MTU and rate are those of the IPoIB broadcast group.

*partition add* _partition_ _members_... [*--membership* _kind_] [*--index0*|*--no-index0*] [*--replace*] [*--create*]
	Add members, or change them. *--replace* removes all others, and
	*--create* makes the tenant if there is none.

*partition remove* _partition_ _members_...; *partition delete* _partition_
	Take members out; or delete the tenant with all its members.

*partition set* _partition_ [*--name* _name_] [*--ipoib*|*--no-ipoib*] [*--mtu* _bytes_] [*--rate* _gbps_] [*--sl* _sl_]
	Change its settings.

*partition restore* [_partition_]
	Give their keys to the members that were withheld after a takeover by a
	manager that was not in step.

*partition check* [_node_]
	Read the P_Key tables and enforcement bits back from the devices. Fails if
	any differ from the policy, or if hosts can talk in the default partition.

*partition export* [*yaml*|*conf*]
	Print all partitions, as YAML or as _partitions.conf_.

# COMMANDS THAT EXPORT

*metrics* [*--traffic* *ports*|*switches*|*none*] [*--brief*]
	Metrics in Prometheus' text format, with the traffic of each port, only of each
	switch, or of neither. *--brief* is *--traffic* *none*.

*topology* [[*--format*] *ibnetdiscover*|*json*|*dot*|*slurm*|*slurm-yaml*] [*--from* _file_] [*--hosts* _hostlist_]
	The fabric as text. With *--from*, that of an *ibnetdiscover* file. The last
	two formats are Slurm's _topology.conf_ and _topology.yaml_, and *--hosts*
	keeps them to those hosts.

*backup* _file_
	Save the state of the master, or of a standby in step: LIDs, M_Keys,
	tenants, drains and disabled ports. It needs the right to act.

*restore* _file_ [*--state-dir* _folder_]
	Replace the state with a backup, or with a copy of any port's store. The
	manager must be the only one; it starts afresh, forgets the jobs, and hosts
	register again.
	With *--state-dir*, no daemon is asked: the next to start there does it.

*guid2lid*
	The LIDs, as OpenSM's file of that name.

*survey* [*-o*|*--output* _file_]
	Ask every device, with Gets alone, for its model and firmware, time its
	answers, and test the facts about NVIDIA's devices that ibsmd only infers.
	The result, in _ibsmd-survey.json_, has no names, GUIDs or keys. It needs
	the right to act.

*report* [*-o*|*--output* _file_] [*--from* _file_] [*--job* _job_] [*--hosts* _hostlist_]
	One self-contained HTML page: the fabric drawn by level, with its losses,
	congestion and findings. *--job* and *--hosts* mark a job's cables. The
	daemon serves the same page live, at / of *api_listen*.

# COMMANDS THAT NEED NO DAEMON

*plan* _file_ [*--fail* _node_[:_port_]]... [*-R*|*--engine* _engines_] [*-l*|*--lmc* _n_] [*--lanes* _n_] [*--jobs* _file_] [*--tables* _file_] [*--top* _n_]
	Route the fabric in the output of *ibnetdiscover* or *iblinkinfo*, in
	OpenSM's _opensm-subnet.lst_ or in a design, and judge the result;
	*--fail* shows what losing a switch or cable would do. *--jobs* forecasts
	what *job start* gains for the host lists in a file, one on each line. An
	engine whose name starts with *ar\_* adds a forecast with adaptive routing.

*config convert* [_flag_...]
	Print as YAML what *ibsmd* would read with the same flags, such as *-F*
	_opensm.conf_ and *-P* _partitions.conf_. The output includes the keys.

*help* [_command_]; *version*

# EXIT STATUS

|[ 0
:< Success.
|  1
:  Bad news: the subnet is not up, there is no path, *doctor* found more than notes, or *plan* leaves something cut off.
|  2
:  A bad command line or input file, or no such node.
|  3
:  No daemon answers.
|  4
:  This user may not do that.
|  5
:  The daemon refused or failed, or is not the master.

# ENVIRONMENT

*RUNTIME_DIRECTORY*
	The folder of the socket, instead of _/run/ibsmd_.

*NO_COLOR*
	Turns colour off.

# FILES

_/run/ibsmd/console.sock_
	The socket. Its protocol is in _internals/console.md_, in the package's
	documentation.

_~/.local/state/ibsmctl\_history_
	The interactive history.

# EXAMPLES

Replace a cable between switches with no loss of traffic:

```
ibsmctl drain leaf3 7
# change the cable
ibsmctl counters clear leaf3 7
ibsmctl undrain leaf3 7
```

What happened to a host last night:

```
ibsmctl events node12 --since 12h
```

# SEE ALSO

*ibsmd*(8), *ibsmd.yaml*(5), *ibnetdiscover*(8)
