ibsmd.yaml(5)

# NAME

ibsmd.yaml - configuration of the ibsmd subnet manager

# DESCRIPTION

*ibsmd*(8) reads _/etc/ibsmd/ibsmd.yaml_, or the file after *-F* if its name ends
in _.yaml_ or _.yml_. It holds options, named groups of ports, partitions and
QoS. All are optional: with none, the fabric comes up as one open partition with
IPoIB. With no YAML file, OpenSM's files are read from their usual places.

The file is read at the start and on reload (SIGHUP, *ibsmctl reload*). Any
mistake stops the start, or leaves the running configuration as it is, and is
reported with its line. *ibsmd --check-config* checks it with no fabric.

Letter case does not matter in keys and keywords. Numbers are decimal, or
hexadecimal after 0x. A _TIME_ has a unit: us, ms, s, min or h. A bare number
counts as in OpenSM: seconds, but milliseconds for *smp\_timeout* and an
InfiniBand time code for *subnet\_timeout* and the lifetimes. Those are taken to
the nearest time that hardware has, 4.096 us times a power of two. A relative
_PATH_ starts at the file's folder. A list of one item needs no brackets.

# EXAMPLE

```
priority: 10

groups:
  storage: [0x0002c90300a00001, 0x0002c90300a00011]

partitions:
  - name: Default
    ipoib: true
    members: {all: limited, storage: full}
  - name: physics
    pkey: 0x0010
    ipoib: true
    mtu: 4096
    rate: 100
    membership: full
    members: [storage, 0x0002c90300b00001]

qos:
  vlarb_low: "0:192, 1:64"
  rules:
    - {ulp: nvme, destination: storage, sl: 1}
```

# PORTS AND GROUPS

Ports are named by their port GUID, by a range of them (*0x10-0x1f*), by the name
of a group, or by one of the keywords *all*, *adapters*, *switches*, *routers*,
*self* (the master's port) and *all\_vcas* (virtual ports, which *all* includes and
*adapters* does not).

QoS rules may also use the members of a partition
(*pkey=0x10*, *partition=physics*), or a node's name and port number
(*port=node12 HCA-1/P1*). Partitions may not: a host chooses its own name.

*groups* maps names to lists of ports. A group cannot hold other groups.

# PARTITIONS

*partitions* is a list. Every port is at least a limited member of the default
partition, and the master a full one. An item has:

*name*
	For people. Default stands for the P\_Key 0x7fff.

*pkey*
	0x0001 to 0x7fff; the top bit is ignored.

*members*
	A list of ports, or a mapping of ports to *limited*, *full* or *both*. Where
	several entries fit a port, the last decides.

*membership*
	That of members which state none. Default: limited. Two limited members
	cannot talk to each other.

*ipoib*
	Creates the partition's IPoIB broadcast group, with these settings: *mtu* in
	bytes (2048), *rate* in Gb/s (10), *sl* (0), *scope* (2), *qkey* (0xb1b),
	*traffic\_class* (0) and *flow\_label* (0). A port with a lower MTU or rate
	cannot join.

*sl*
	Also the SL of the partition's paths, where no rule gives one. It needs QoS.

*multicast*
	Further groups to create: a list of mappings with *mgid* and the settings
	above. An IP group gets the P\_Key, MTU and rate of the broadcast group.

*index0*
	Puts the key at index 0 of its members' tables, also while they run. It does
	not apply to switches or the master's port.

# QOS RULES

*qos.rules* is a list. The first rule that matches a path query sets the path's
terms. A rule matches if all of its criteria do, so one with none is a default.

*source*, *destination*, *either\_end*
	Lists of ports.

*pkey*, *service\_id*, *qos\_class*
	Lists of numbers and ranges.

*ulp*
	One of ipoib (the default partition, unless *pkey* is given), iser, nvme, rds,
	lustre, sdp, or srp (which needs a *destination*).

*tcp\_port*
	The ports of an rdma\_cm service, or of the *ulp* if not its usual one.

The terms are *sl*, upper limits on *mtu* and *rate*, the packet *lifetime*, and
*allowed\_pkeys*, the only partitions in which such a path may lie.

# OPTIONS

A dot stands for nesting: *qos.adapters.sl2vl* is *sl2vl* under *adapters* under
*qos*. Each option is also a flag, with dashes for dots and underscores. Flags
override the environment, which overrides this file, which overrides opensm.conf.

; Generated from opensm/config/options.c by tests/unit/config/reference_test.c.

*guid*: _HEX_
	The GUID of the port to run on; 0 takes the first InfiniBand port with a
	link. Default: 0x0000000000000000. Flag: -g. In opensm.conf: guid. A
	change needs a restart.

*device*: _TEXT_
	The device to run on, such as mlx5\_0. A change needs a restart.

*port*: _1..254_
	The number of the port on that device. A change needs a restart.

*log\_file*: _PATH_
	Where to log: a file, stdout, syslog or journal. Otherwise standard
	error. Flag: -f. In opensm.conf: log\_file. A change needs a restart.

*log\_level*: _error|warning|info|debug_
	The least severe events to log. Default: info. In opensm.conf:
	log\_flags.

*log\_format*: _text|json_
	With json, each line of the log is a JSON object. Default: text. A
	change needs a restart.

*webhook\_url*: _TEXT_
	An http or https URL to post events to, as JSON.

*webhook\_level*: _error|warning|info_
	The least severe events to post. Default: warning.

*state\_dir*: _PATH_
	Where LIDs, groups, keys and events are kept. OSM\_CACHE\_DIR overrides
	the files. Default: /var/lib/ibsmd. A change needs a restart.

*runtime\_dir*: _PATH_
	Where the console socket is. RUNTIME\_DIRECTORY overrides the files.
	Default: /run/ibsmd. A change needs a restart.

*pid\_file*: _PATH_
	A file to write the process ID to. Flag: -J. A change needs a restart.

*daemon*: _true|false_
	Run in the background. Default: false. Flag: -B. In opensm.conf: daemon.
	A change needs a restart.

*once*: _true|false_
	Bring the fabric up, then exit. Default: false. Flag: -o. A change needs
	a restart.

*console\_group*: _TEXT_
	A Unix group whose members may use the console to look, but not to act.

*metrics\_listen*: _TEXT_
	Serve Prometheus metrics over HTTP on PORT (loopback) or ADDRESS:PORT.

*api\_listen*: _TEXT_
	Serve the REST API and the live page on PORT (loopback) or ADDRESS:PORT.
	It needs a token or users, and off loopback a certificate.

*api\_token\_file*: _PATH_
	A file that holds the token for /ufmRestV3.

*api\_users\_file*: _PATH_
	The users of /ufmRest, one NAME:HASH to a line, with a hash from openssl
	passwd -6, htpasswd -nB or mkpasswd. With :viewer after it, a user may
	only see the page.

*api\_certificate\_file*: _PATH_
	The API's TLS certificate and its chain, in PEM.

*api\_key\_file*: _PATH_
	The private key of that certificate, in PEM.

*priority*: _0..15_
	The manager with the highest priority becomes master. Default: 0. Flag: -p.
	In opensm.conf: sm\_priority.

*allowed\_managers*: _GUID,..._
	The port GUIDs of the only other managers that may have the fabric, or
	none. In opensm.conf: allowed\_sm\_guids.

*reregister\_on\_takeover*: _true|false_
	Ask all hosts to register again after every takeover, as OpenSM does.
	Default: false.

*sm\_key*: _HEX_
	The key that the managers of one subnet share. Default:
	0x0000000000000001. Flag: -k. In opensm.conf: sm\_key.

*sa\_key*: _HEX_
	The key that makes an SA request trusted. Default: 0x0000000000000001.
	In opensm.conf: sa\_key.

*sa\_enhanced\_trust\_model*: _true|false_
	Give hosts without the SA key only what they need to connect, and apply
	the sa\_etm options. Default: false. In opensm.conf:
	sa\_enhanced\_trust\_model.

*sa\_etm\_allow\_untrusted\_proxy\_requests*: _true|false_
	Whether they may join groups and register services for other ports.
	Default: true. In opensm.conf: sa\_etm\_allow\_untrusted\_proxy\_requests.

*sa\_etm\_allow\_untrusted\_guidinfo\_rec*: _true|false_
	Whether they may set and delete alias GUIDs. Default: true. In
	opensm.conf: sa\_etm\_allow\_untrusted\_guidinfo\_rec.

*sa\_etm\_max\_num\_mcgs*: _0..2147483647_
	The most multicast groups that one port may be in; 0 leaves the SA's own
	limit. Default: 0. In opensm.conf: sa\_etm\_max\_num\_mcgs.

*sa\_etm\_max\_num\_srvcs*: _0..2147483647_
	The most services of one port; 0 leaves the SA's own limit. Default: 0.
	In opensm.conf: sa\_etm\_max\_num\_srvcs.

*sa\_etm\_max\_num\_event\_subs*: _0..2147483647_
	The most subscriptions of one port; 0 leaves the SA's own limit.
	Default: 0. In opensm.conf: sa\_etm\_max\_num\_event\_subs.

*m\_key*: _HEX_
	The key that ports demand before they take settings; 0 is none. Default:
	0x0000000000000000. In opensm.conf: m\_key.

*m\_key\_per\_port*: _true|false_
	Give each port an M\_Key of its own, derived from the first of
	m\_key\_secrets. Default: false. In opensm.conf: m\_key\_per\_port.

*m\_key\_secrets*: _HEX,..._
	Secrets of 32 to 128 hexadecimal digits: the one to use, then others
	from which ports may hold keys. In opensm.conf: m\_key\_secrets.

*m\_key\_protection*: _0..3_
	What a port shows without the M\_Key: 0 everything, 1 all but the key, 2
	and 3 nothing. Default: 0. In opensm.conf: m\_key\_protection\_level.

*m\_key\_lease*: _TIME_
	How long after a wrong M\_Key a port waits for its manager before it
	drops its protection; 0 is for ever. Default: 0. In opensm.conf:
	m\_key\_lease\_period.

*cc\_key*: _HEX_
	The key that is sent with congestion control settings. It is not given
	to devices. Default: 0x0000000000000000. In opensm.conf: cc\_key.

*observe*: _true|false_
	Only watch a fabric that another manager runs: never become a manager,
	and write nothing. Default: false. A change needs a restart.

*observe\_rate*: _10..1000000_
	The most SMPs that an observer sends in any second. Default: 10000.

*sweep\_interval*: _TIME_
	The time between checks for changes that sent no trap; 0 turns them off.
	Default: 10s. Flag: -s. In opensm.conf: sweep\_interval.

*counter\_interval*: _TIME_
	The time between polls of the port counters; 0 turns them off. Default:
	5min.

*clear\_stuck\_counters*: _true|false_
	Whether a port counter that is stuck at its maximum is cleared on the
	device. Default: true.

*flap\_damping*: _true|false_
	Keep routes off a cable between switches while it keeps bouncing.
	Default: true.

*use\_mfttop*: _true|false_
	Tell switches the highest MLID in use (MulticastFDBTop). If false, it is
	written only where an earlier value would cut off groups. Default: true.
	In opensm.conf: use\_mfttop.

*smp\_window*: _1..128_
	The most SMPs outstanding on the whole fabric. Beyond 16, only while
	replies come no slower. Default: 64. Flag: -n. In opensm.conf:
	max\_wire\_smps.

*smp\_window\_per\_node*: _1..128_
	The most SMPs outstanding to one node. Default: 2. In opensm.conf:
	max\_wire\_smps\_per\_device.

*smp\_timeout*: _TIME_
	How long to wait for the answer to an SMP. Default: 200ms. Flag: -t. In
	opensm.conf: transaction\_timeout.

*smp\_retries*: _0..100_
	How often an unanswered SMP is sent again. Default: 3. In opensm.conf:
	transaction\_retries.

*node\_name\_map*: _PATH_
	A file of node GUIDs and names, as ibnetdiscover(8) takes. In
	opensm.conf: node\_name\_map\_name.

*expected\_topology*: _PATH_
	Saved output of ibnetdiscover, which ibsmctl doctor compares the cabling
	with.

*subnet\_prefix*: _HEX_
	The upper 64 bits of every GID. Default: 0xfe80000000000000. In
	opensm.conf: subnet\_prefix.

*lmc*: _0..7_
	Each adapter port gets 2 to this power LIDs. Default: 0. Flag: -l. In
	opensm.conf: lmc.

*lmc\_on\_switches*: _true|false_
	Give the enhanced port 0 of switches as many LIDs. Default: false. In
	opensm.conf: lmc\_esp0.

*reassign\_lids*: _true|false_
	Give out LIDs afresh at the start, which breaks running connections.
	Default: false. Flag: -r. In opensm.conf: reassign\_lids.

*routing\_engine*: _NAME,..._
	The engines to try, in order: auto, minhop, updn, dnup, ftree, dor,
	lash, torus-2QoS, sssp, dfsssp, nue or file. Default: auto. Flag: -R. In
	opensm.conf: routing\_engine.

*max\_lanes*: _1..8_
	The most VLs that routing may use to shorten paths on fabrics that are
	not trees. With more than 1, programs that do not take their SL from the
	SA, such as MPI and NCCL, can deadlock. Unless given, it is 8 with the
	engines dfsssp, lash and torus-2QoS, if QoS assigns no SLs or VLs.
	Default: 1.

*adaptive\_routing*: _true|false_
	Let NVIDIA's switches choose among equal routes. This has not run on
	hardware. Unless given, it is true with an engine whose name starts with
	ar\_, if opensm.conf's ar\_mode or ar\_sl\_mask asks for it. Default: false.

*adaptive\_sl\_mask*: _0..65535_
	The SLs that are routed adaptively, a bit for each. Default: 65535. In
	opensm.conf: ar\_sl\_mask.

*adaptive\_transport\_mask*: _0..65535_
	The transports that are routed adaptively, as a sum of 1 (UD), 2 (RC), 4
	(UC) and 8 (DC). Default: 10. In opensm.conf: ar\_transport\_mask.

*adaptive\_fast\_recovery*: _true|false_
	Under adaptive routing, let a switch leave a dead port for another of
	its group by itself. Default: true. In opensm.conf: shield\_mode.

*root\_guids*: _GUID,..._
	The switches at the top of a tree.

*root\_guid\_file*: _PATH_
	A file with the GUIDs of a tree's top switches, one on each line. Flag: -a.
	In opensm.conf: root\_guid\_file.

*compute\_guids*: _GUID,..._
	The ports of the compute nodes.

*compute\_guid\_file*: _PATH_
	A file with the port GUIDs of the compute nodes. Flag: -u. In
	opensm.conf: cn\_guid\_file.

*io\_guids*: _GUID,..._
	The ports of the I/O nodes.

*io\_guid\_file*: _PATH_
	A file with the port GUIDs of the I/O nodes. Flag: -G. In opensm.conf:
	io\_guid\_file.

*lfts\_file*: _PATH_
	The dump of forwarding tables that the file engine loads. Flag: -U. In
	opensm.conf: lfts\_file.

*max\_vls*: _1..15_
	The most data VLs that a link runs with. Default: 15. In opensm.conf:
	max\_op\_vls.

*sm\_sl*: _0..15_
	The SL on which ports reach the manager. Default: 0. In opensm.conf:
	sm\_sl.

*subnet\_timeout*: _TIME_
	The longest that a packet takes across the subnet; paths get it as their
	lifetime. Default: 1074ms. In opensm.conf: subnet\_timeout.

*packet\_lifetime*: _TIME_
	The longest that a packet stays in a switch; the code 20 is for ever.
	Default: 1074ms. In opensm.conf: packet\_life\_time.

*hoq\_lifetime*: _TIME_
	The longest that a packet waits at the head of a queue between switches;
	the code 20 is for ever. Default: 1074ms. In opensm.conf:
	head\_of\_queue\_lifetime.

*leaf\_hoq\_lifetime*: _TIME_
	As hoq\_lifetime, on switch ports that face an adapter or a router.
	Default: 268ms. In opensm.conf: leaf\_head\_of\_queue\_lifetime.

*vl\_stall\_count*: _0..7_
	Packets dropped in a row before a VL between switches counts as stalled.
	Default: 7. In opensm.conf: vl\_stall\_count.

*leaf\_vl\_stall\_count*: _0..7_
	As vl\_stall\_count, on switch ports that face an adapter or a router.
	Default: 7. In opensm.conf: leaf\_vl\_stall\_count.

*phy\_errors\_threshold*: _0..15_
	Physical errors before a port sends trap 129. Default: 8. In
	opensm.conf: local\_phy\_errors\_threshold.

*overrun\_errors\_threshold*: _0..15_
	Buffer overruns before a port sends trap 130. Default: 8. In
	opensm.conf: overrun\_errors\_threshold.

*link\_width*: _0..255_
	The widths to enable, as a sum of 1 (1x), 2 (4x), 4 (8x), 8 (12x) and 16
	(2x); 255 is all, and 0 leaves ports as they are. Default: 0. In
	opensm.conf: force\_link\_width.

*link\_speed*: _0..15_
	The speeds to enable, as a sum of 1 (SDR), 2 (DDR) and 4 (QDR); 15 is
	all, and 0 leaves ports as they are. Default: 0. In opensm.conf:
	force\_link\_speed.

*link\_speed\_ext*: _0..31_
	The extended speeds to enable, as a sum of 1 (FDR), 2 (EDR), 4 (HDR) and
	8 (NDR); 31 is all, 30 none, and 0 leaves ports as they are. Default: 0.
	In opensm.conf: force\_link\_speed\_ext.

*prefix\_routes*: _PREFIX GUID,..._
	Other subnets' prefixes, each with the port GUID of its router. Either
	may be the word any.

*prefix\_routes\_file*: _PATH_
	The same in the format of OpenSM's prefix-routes.conf. In opensm.conf:
	prefix\_routes\_file.

*congestion\_control.enabled*: _true|false_
	Write the settings of annex A10 to switches and adapters. A
	congestion\_control section in YAML turns it on. Default: false. In
	opensm.conf: congestion\_control.

*congestion\_control.switches.control\_map*: _0..31_
	What to write, as a sum of 1 (victim ports), 2 (starvation ports), 4
	(threshold and packet size), 8 (starvation threshold and delay) and 16
	(marking rate). Unless given, it has all that YAML states. Default: 0.
	In opensm.conf: cc\_sw\_cong\_setting\_control\_map.

*congestion\_control.switches.threshold*: _0..15_
	How soon a port counts as congested, from 1 (late) to 15 (early); 0
	marks no packet. Default: 0. In opensm.conf:
	cc\_sw\_cong\_setting\_threshold.

*congestion\_control.switches.packet\_size*: _0..255_
	Packets of fewer 64-byte credits are not marked. Default: 0. In
	opensm.conf: cc\_sw\_cong\_setting\_packet\_size.

*congestion\_control.switches.marking\_rate*: _0..65535_
	The mean number of packets between two that are marked. Default: 0. In
	opensm.conf: cc\_sw\_cong\_setting\_marking\_rate.

*congestion\_control.switches.victim\_ports*: _PORT,..._
	The ports that mark packets even when the congestion starts beyond them:
	numbers and ranges, all or none. Default: none. In opensm.conf:
	cc\_sw\_cong\_setting\_victim\_mask.

*congestion\_control.switches.starvation\_ports*: _PORT,..._
	The ports that apply credit starvation, in the same form. Default: none.
	In opensm.conf: cc\_sw\_cong\_setting\_credit\_mask.

*congestion\_control.switches.starvation\_threshold*: _0..15_
	As threshold, for credit starvation. Default: 0. In opensm.conf:
	cc\_sw\_cong\_setting\_credit\_starvation\_threshold.

*congestion\_control.switches.starvation\_return\_delay*: _SHIFT:MULTIPLIER,..._
	One delay, by which those ports hold credits back. Default: "0:0". In
	opensm.conf: cc\_sw\_cong\_setting\_credit\_starvation\_return\_delay.

*congestion\_control.adapters.control\_map*: _0..65535_
	A bit for each SL whose values are written, SL 0 the lowest. Unless
	given, it has all SLs if YAML states such a value. Default: 0. In
	opensm.conf: cc\_ca\_cong\_setting\_control\_map.

*congestion\_control.adapters.per\_sl*: _true|false_
	Slow down a whole SL, rather than one QP. Default: false. In
	opensm.conf: cc\_ca\_cong\_setting\_port\_control.

*congestion\_control.adapters.ccti\_timer*: _SL:N,..._
	Units of 1.024 us after which the index into the table falls by one.
	This and the next three take one number for all SLs, or a list. Default:
	0. In opensm.conf: cc\_ca\_cong\_setting\_ccti\_timer.

*congestion\_control.adapters.ccti\_increase*: _SL:N,..._
	How far the index rises with each notification of congestion. Default:
	0. In opensm.conf: cc\_ca\_cong\_setting\_ccti\_increase.

*congestion\_control.adapters.ccti\_min*: _SL:N,..._
	The lowest index. Default: 0. In opensm.conf:
	cc\_ca\_cong\_setting\_ccti\_min.

*congestion\_control.adapters.trigger\_threshold*: _SL:N,..._
	The index at which the adapter logs an event. Default: 0. In
	opensm.conf: cc\_ca\_cong\_setting\_trigger\_threshold.

*congestion\_control.adapters.table*: _SHIFT:MULTIPLIER,..._
	The delay between packets at each index, for up to 1024 indexes. In
	opensm.conf: cc\_cct.

*partition\_file*: _PATH_
	Partitions in the format of OpenSM's partitions.conf. Flag: -P. In
	opensm.conf: partition\_config\_file.

*partition\_enforcement*: _off|in|out|both_
	The directions in which switch ports that face hosts drop packets of
	other partitions. Default: both. Flag: -Z. In opensm.conf: part\_enforce.

*allow\_both\_pkeys*: _true|false_
	Let a member hold a partition's full and limited keys at once. Otherwise
	both means full. Default: false. Flag: -W. In opensm.conf:
	allow\_both\_pkeys.

*virtual\_ports*: _keep|off|on_
	Whether the virtual ports (SR-IOV) of NVIDIA's adapters are turned on
	and brought up; keep does so only where another manager has turned them
	on. This has not run on an adapter. Default: keep. In opensm.conf:
	virt\_enabled.

*virtual\_guid\_hosts*: _'GUIDS on HOSTS,...'_
	Entries of the form GUIDS on HOSTS, each side a port GUID or a range. A
	virtual port whose GUID is named may be only on those physical ports.

*qos.enabled*: _true|false_
	Apply the VL tables and the rules. A qos section in YAML turns it on.
	Default: false. Flag: -Q. In opensm.conf: qos.

*qos.policy\_file*: _PATH_
	Rules in the format of OpenSM's qos-policy.conf. Flag: -Y. In
	opensm.conf: qos\_policy\_file.

*qos.max\_vls*: _1..15_
	The most VLs that SLs are spread over, on ports of every kind. In
	opensm.conf: qos\_max\_vls.

*qos.high\_limit*: _0..255_
	Units of 4 KiB sent at high priority before low priority gets a turn, on
	ports of every kind; 255 is no limit. In opensm.conf: qos\_high\_limit.

*qos.sl2vl*: _VL,..._
	The VL of each SL, on ports of every kind; 15 drops the SL. In
	opensm.conf: qos\_sl2vl.

*qos.vlarb\_high*: _VL:WEIGHT,..._
	The high-priority arbitration table, on ports of every kind. In
	opensm.conf: qos\_vlarb\_high.

*qos.vlarb\_low*: _VL:WEIGHT,..._
	The low-priority arbitration table, on ports of every kind. In
	opensm.conf: qos\_vlarb\_low.

*qos.adapters.max\_vls*: _1..15_
	The most VLs that SLs are spread over, on adapters. In opensm.conf:
	qos\_ca\_max\_vls.

*qos.adapters.high\_limit*: _0..255_
	Units of 4 KiB sent at high priority before low priority gets a turn, on
	adapters; 255 is no limit. In opensm.conf: qos\_ca\_high\_limit.

*qos.adapters.sl2vl*: _VL,..._
	The VL of each SL, on adapters; 15 drops the SL. In opensm.conf:
	qos\_ca\_sl2vl.

*qos.adapters.vlarb\_high*: _VL:WEIGHT,..._
	The high-priority arbitration table, on adapters. In opensm.conf:
	qos\_ca\_vlarb\_high.

*qos.adapters.vlarb\_low*: _VL:WEIGHT,..._
	The low-priority arbitration table, on adapters. In opensm.conf:
	qos\_ca\_vlarb\_low.

*qos.routers.max\_vls*: _1..15_
	The most VLs that SLs are spread over, on routers. In opensm.conf:
	qos\_rtr\_max\_vls.

*qos.routers.high\_limit*: _0..255_
	Units of 4 KiB sent at high priority before low priority gets a turn, on
	routers; 255 is no limit. In opensm.conf: qos\_rtr\_high\_limit.

*qos.routers.sl2vl*: _VL,..._
	The VL of each SL, on routers; 15 drops the SL. In opensm.conf:
	qos\_rtr\_sl2vl.

*qos.routers.vlarb\_high*: _VL:WEIGHT,..._
	The high-priority arbitration table, on routers. In opensm.conf:
	qos\_rtr\_vlarb\_high.

*qos.routers.vlarb\_low*: _VL:WEIGHT,..._
	The low-priority arbitration table, on routers. In opensm.conf:
	qos\_rtr\_vlarb\_low.

*qos.switch\_ports.max\_vls*: _1..15_
	The most VLs that SLs are spread over, on the external ports of
	switches. In opensm.conf: qos\_swe\_max\_vls.

*qos.switch\_ports.high\_limit*: _0..255_
	Units of 4 KiB sent at high priority before low priority gets a turn, on
	the external ports of switches; 255 is no limit. In opensm.conf:
	qos\_swe\_high\_limit.

*qos.switch\_ports.sl2vl*: _VL,..._
	The VL of each SL, on the external ports of switches; 15 drops the SL.
	In opensm.conf: qos\_swe\_sl2vl.

*qos.switch\_ports.vlarb\_high*: _VL:WEIGHT,..._
	The high-priority arbitration table, on the external ports of switches.
	In opensm.conf: qos\_swe\_vlarb\_high.

*qos.switch\_ports.vlarb\_low*: _VL:WEIGHT,..._
	The low-priority arbitration table, on the external ports of switches.
	In opensm.conf: qos\_swe\_vlarb\_low.

*qos.switch\_port0.max\_vls*: _1..15_
	The most VLs that SLs are spread over, on the enhanced port 0 of
	switches. In opensm.conf: qos\_sw0\_max\_vls.

*qos.switch\_port0.high\_limit*: _0..255_
	Units of 4 KiB sent at high priority before low priority gets a turn, on
	the enhanced port 0 of switches; 255 is no limit. In opensm.conf:
	qos\_sw0\_high\_limit.

*qos.switch\_port0.sl2vl*: _VL,..._
	The VL of each SL, on the enhanced port 0 of switches; 15 drops the SL.
	In opensm.conf: qos\_sw0\_sl2vl.

*qos.switch\_port0.vlarb\_high*: _VL:WEIGHT,..._
	The high-priority arbitration table, on the enhanced port 0 of switches.
	In opensm.conf: qos\_sw0\_vlarb\_high.

*qos.switch\_port0.vlarb\_low*: _VL:WEIGHT,..._
	The low-priority arbitration table, on the enhanced port 0 of switches.
	In opensm.conf: qos\_sw0\_vlarb\_low.

; End of the generated part.

# LIMITS

A file has at most 32 MiB and 2,000,000 YAML items, nested at most 16 deep, and
64 MiB with its aliases written out. With groups written out there are at most
4,000,000 members and other list entries, and 4,096 QoS rules.

# SEE ALSO

*ibsmd*(8), *ibsmctl*(8), and configuration.md and partitions.md in
_/usr/share/doc/ibsmd_.
