# Modules for device.snmprec that need a later snmp_exporter than 0.21.
auths:
  public_v2: { community: public, version: 2 }
modules:
  newer:
    get: [1.3.6.1.4.1.32473.1.12.0]
    walk: [1.3.6.1.4.1.32473.2, 1.3.6.1.4.1.32473.9]
    metrics:
    - name: portState
      oid: 1.3.6.1.4.1.32473.2.1.2
      type: gauge
      help: Lookups with a tag, an enumeration and a hint
      indexes: [{ labelname: port, type: gauge }]
      lookups:
      - { labels: [port], labelname: address, oid: 1.3.6.1.4.1.32473.2.1.6, type: InetAddress }
      - { labels: [port], labelname: family, oid: 1.3.6.1.4.1.32473.2.1.5, type: EnumAsInfo, enum_values: { 1: ipv4 } }
      - { labels: [port], labelname: mac, oid: 1.3.6.1.4.1.32473.2.1.4, type: OctetString, display_hint: 1x- }
      enum_values: { 1: up, 2: down }
    - { name: clock, oid: 1.3.6.1.4.1.32473.9.1, type: NTPTimeStamp, help: An NTP time }
    - { name: built, oid: 1.3.6.1.4.1.32473.9.2, type: ParseDateAndTime, help: A date, datetime_pattern: "%b %d %Y" }
    - { name: broken, oid: 1.3.6.1.4.1.32473.9.3, type: DisplayString, help: Not UTF-8 }
    - { name: kelvin, oid: 1.3.6.1.4.1.32473.9.4, type: gauge, help: Scaled, scale: 0.1, offset: 273 }
    - { name: hinted, oid: 1.3.6.1.4.1.32473.9.5, type: OctetString, help: A hint, display_hint: 1d.1d-3x- }
    - name: offset
      oid: 1.3.6.1.4.1.32473.1.12
      type: DisplayString
      help: Extracted and scaled
      regex_extracts: { Celsius: [{ regex: '(\S+) C.*' }] }
      scale: 2
      offset: 1
  # snmp_exporter fails such a scrape, because two ports are in one slot.
  twins:
    walk: [1.3.6.1.4.1.32473.2]
    metrics:
    - name: portOctets
      oid: 1.3.6.1.4.1.32473.2.1.8
      type: counter
      help: By slot
      indexes: [{ labelname: port, type: gauge }]
      lookups:
      - { labels: [port], labelname: slot, oid: 1.3.6.1.4.1.32473.2.1.3 }
      - { labels: [], labelname: port }
