# Modules for device.snmprec, in the form of snmp_exporter 0.21. older.prom is what it answers.
values:
  walk: [1.3.6.1.4.1.32473.1]
  metrics:
  - { name: celsius, oid: 1.3.6.1.4.1.32473.1.1, type: gauge, help: "A \\, a \" and a\nbreak" }
  - { name: wrapped, oid: 1.3.6.1.4.1.32473.1.2, type: counter, help: A Counter64 }
  - { name: packets, oid: 1.3.6.1.4.1.32473.1.3, type: counter, help: A Counter32 }
  - { name: ticks, oid: 1.3.6.1.4.1.32473.1.4, type: gauge, help: TimeTicks }
  - { name: single, oid: 1.3.6.1.4.1.32473.1.5, type: Float, help: A float }
  - { name: double, oid: 1.3.6.1.4.1.32473.1.6, type: Double, help: A double }
  - { name: text, oid: 1.3.6.1.4.1.32473.1.7, type: DisplayString, help: Text }
  - { name: bytes, oid: 1.3.6.1.4.1.32473.1.8, type: OctetString, help: Bytes }
  - { name: model, oid: 1.3.6.1.4.1.32473.1.9, type: OctetString, help: An OID }
  - { name: gateway, oid: 1.3.6.1.4.1.32473.1.10, type: InetAddressIPv4, help: An IpAddress }
  - { name: digits, oid: 1.3.6.1.4.1.32473.1.11, type: gauge, help: Text as a gauge }
  - name: sensor
    oid: 1.3.6.1.4.1.32473.1.12
    type: DisplayString
    help: Numbers in text
    regex_extracts:
      "":
      - regex: ([\d.]+) C.*
      Fan:
      - { regex: .*<off>.*, value: "0" }
      - { regex: '.*\<(on)\>.*', value: $1 }
      - { regex: '.*\<on\>.*', value: 1 }
      Code:
      - { regex: '.*code (?P<code>\w+)', value: "0x${code}p0" }
      Part:
      - { regex: fan, value: 1 }
  - name: alarms
    oid: 1.3.6.1.4.1.32473.1.13
    type: Bits
    help: Bits
    enum_values: { 0: hot, 1: cold, 2: open, 8: "on", 16: beyond }
  - { name: oddInstance, oid: 1.3.6.1.4.1.32473.1.14, type: gauge, help: A scalar without .0 }
  - { name: absent, oid: 1.3.6.1.4.1.32473.1.15, type: gauge, help: Not on the device }

ports:
  walk: [1.3.6.1.4.1.32473.2, 1.3.6.1.4.1.32473.3]
  metrics:
  - name: portName
    oid: 1.3.6.1.4.1.32473.2.1.1
    type: DisplayString
    help: A name that replaces the index
    indexes: &port [{ labelname: port, type: gauge }]
    lookups:
    - &name { labels: [port], labelname: portName, oid: 1.3.6.1.4.1.32473.2.1.1, type: DisplayString }
    - { labels: [], labelname: port }
  - name: portState
    oid: 1.3.6.1.4.1.32473.2.1.2
    type: EnumAsStateSet
    help: A state set
    indexes: *port
    lookups: [*name, { labels: [port], labelname: where, oid: 1.3.6.1.4.1.32473.2.1.4, type: PhysAddress48 }]
    enum_values: { 1: up, 2: down }
  - { name: portMac, oid: 1.3.6.1.4.1.32473.2.1.4, type: PhysAddress48, help: A MAC, indexes: *port }
  - name: portFamily
    oid: 1.3.6.1.4.1.32473.2.1.5
    type: EnumAsInfo
    help: An enumeration
    indexes: *port
    enum_values: { 1: ipv4, 2: ipv6 }
  - { name: portAddress, oid: 1.3.6.1.4.1.32473.2.1.6, type: InetAddress, help: An address, indexes: *port }
  - { name: portChanged, oid: 1.3.6.1.4.1.32473.2.1.7, type: DateAndTime, help: A time, indexes: *port }
  - name: portOctets
    oid: 1.3.6.1.4.1.32473.2.1.8
    type: counter
    help: Chained lookups
    indexes: *port
    lookups:
    - { labels: [port], labelname: slot, oid: 1.3.6.1.4.1.32473.2.1.3, type: gauge }
    - { labels: [slot], labelname: slotName, oid: 1.3.6.1.4.1.32473.3.1.1, type: DisplayString }
    - { labels: [], labelname: slot }
    - { labels: [port], labelname: port, oid: 1.3.6.1.4.1.32473.2.1.2, type: gauge }

# One row, and a lookup in a column that only `ports` walks.
uplink:
  get: [1.3.6.1.4.1.32473.2.1.8.1, 1.3.6.1.4.1.32473.2.1.8.3]
  metrics:
  - { name: uplinkOctets, oid: 1.3.6.1.4.1.32473.2.1.8, type: counter, help: One row, indexes: *port, lookups: [*name] }

indexes:
  walk: [1.3.6.1.4.1.32473.4, 1.3.6.1.4.1.32473.5, 1.3.6.1.4.1.32473.6.1.1, 1.3.6.1.4.1.32473.7.1.1.1, 1.3.6.1.4.1.32473.7.1.1.9.1.2, 1.3.6.1.4.1.32473.8]
  metrics:
  - name: byStrings
    oid: 1.3.6.1.4.1.32473.4.1.1
    type: gauge
    help: Strings
    indexes:
    - { labelname: name, type: DisplayString }
    - { labelname: fixed, type: OctetString, fixed_size: 2 }
    - { labelname: implied, type: DisplayString, implied: true }
    lookups: [{ labels: [name, fixed, implied], labelname: found, oid: 1.3.6.1.4.1.32473.4.1.2, type: DisplayString }]
  - name: byAddresses
    oid: 1.3.6.1.4.1.32473.5.1.1
    type: gauge
    help: Addresses
    indexes:
    - { labelname: mac, type: PhysAddress48 }
    - { labelname: v4, type: InetAddressIPv4 }
    - { labelname: v6, type: InetAddressIPv6 }
    - { labelname: kind, type: EnumAsInfo, enum_values: { 1: static } }
    - { labelname: bytes, type: OctetString }
  - name: byPeer
    oid: 1.3.6.1.4.1.32473.6.1.1
    type: gauge
    help: An InetAddress
    indexes: [{ labelname: peer, type: InetAddress }, { labelname: port, type: Integer32 }]
  - name: byBarePeer
    oid: 1.3.6.1.4.1.32473.7.1.1
    type: gauge
    help: An InetAddress without a length
    indexes: [{ labelname: peer, type: InetAddressMissingSize }]
  - name: byNeighbour
    oid: 1.3.6.1.4.1.32473.8.1.1
    type: gauge
    help: An LLDP port id
    indexes: [{ labelname: id, type: LldpPortId }]
