# An example of /etc/ibsmd/ibsmd.yaml. Nothing in it is needed: with no file at all, the fabric
# comes up with IPoIB and every host reaches every other. ibsmd.yaml(5) has every option.
#
# Check a change with `ibsmd --check-config` and `ibsmctl reload --dry-run`, then apply it with
# `ibsmctl reload`.

priority: 10              # of the managers on a fabric, the highest is master
sweep_interval: 10s
routing_engine: auto
# device: mlx5_0          # otherwise the first InfiniBand port with a link
# metrics_listen: 9683    # Prometheus metrics, on loopback
# m_key_per_port: true    # against tenants who are root on their hosts
# m_key_secrets: ...      # from `openssl rand -hex 32`; then let only root read this file

# Names for lists of port GUIDs, as `ibstat -p` and `ibsmctl ports` print them.
groups:
  storage: [0x0002c90300a00001, 0x0002c90300a00011]
  physics: [0x0002c90300b00001, 0x0002c90300b00011, 0x0002c90300b00021]
  biology: [0x0002c90300c00001, 0x0002c90300c00011]

# Two ports can talk if they share a partition and one of them is a full member of it.
partitions:
  # Every port is in this one, to reach the manager. Limited members do not see each other.
  - name: Default
    ipoib: true
    members:
      all: limited
      storage: full       # where two lines fit a port, the later one decides

  - name: physics
    pkey: 0x0010
    ipoib: true
    mtu: 4096             # of the IPoIB broadcast group: slower ports cannot join it
    rate: 100             # Gb/s
    membership: full
    members: [physics, storage]

  - name: biology
    pkey: 0x0020
    ipoib: true
    members:
      biology: full
      storage: limited

qos:
  sl2vl: [0, 1, 2]                    # the VL of SL 0, 1, 2; the other SLs use VL 0
  vlarb_high: "2:16"                  # VL:weight, in units of 64 bytes
  vlarb_low: "0:192, 1:64"
  rules:                              # the first that matches sets a path's terms
    - {ulp: nvme, destination: storage, sl: 1}
    - {pkey: 0x0020, sl: 2, mtu: 2048, rate: 56}
