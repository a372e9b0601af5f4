//! Turns a MIB's definitions into the objects and indexes that a profile has.

use std::{collections::HashSet, iter, sync::Arc};

use cablewatch::OidBuf;
use mib_rs::{BaseType, Index, Kind, Mib, Type};

use crate::profile::{
    Access, Catalogue, Entry, Format, IndexKind, IndexPart, Object, Scale,
    mib_names::{MibNames, Symbol, SymbolKind},
    model::MAX_INDEX_PARTS,
    name::plain_name,
};

/// Characters of a description that become an object's help.
const MAX_HELP: usize = 200;
/// Textual conventions that are derived from one another more often than this are not followed.
const MAX_DERIVATIONS: usize = 16;

/// Adds the names of all objects and branches, and the definitions of all scalars and columns.
pub(super) fn add_all(mib: &Mib, catalogue: &mut Catalogue) {
    let mut names = MibNames::default();
    for module in mib.modules() {
        let module_name = Arc::<str>::from(module.name());
        let mut add = |name: &str, oid: &mib_rs::Oid, kind| {
            if let (Some(name), Some(oid)) = (plain_name(name), encode(oid)) {
                names.add(name, Symbol { module: module_name.clone(), oid, kind });
            }
        };
        module.identities().iter().for_each(|it| add(it.name(), it.oid(), SymbolKind::Branch));
        for object in module.objects() {
            let Some(node) = object.node() else { continue };
            add(object.name(), node.oid(), symbol_kind(object));
            // Of several definitions of one OID, the node has the one from the newest module.
            if node.object() == Some(object)
                && let Some(entry) = entry(object)
                // A built-in object keeps its scale, so that adding a MIB changes no series.
                && Catalogue::built_in().lookup(entry.object.target().as_oid()).is_none()
            {
                catalogue.insert_unnamed(entry);
            }
        }
    }
    catalogue.set_mib_names(names);
}

fn encode(oid: &mib_rs::Oid) -> Option<OidBuf> {
    OidBuf::from_arcs(oid.iter().copied()).ok()
}

fn symbol_kind(object: mib_rs::Object<'_>) -> SymbolKind {
    use mib_rs::Access::{ReadCreate, ReadOnly, ReadWrite};
    match (object.kind(), object.access()) {
        (Kind::Scalar | Kind::Column, ReadOnly | ReadWrite | ReadCreate) => SymbolKind::Readable,
        (Kind::Scalar | Kind::Column, _) => SymbolKind::Unreadable,
        _ => SymbolKind::Branch,
    }
}

fn entry(source: mib_rs::Object<'_>) -> Option<Entry> {
    let oid = encode(source.node()?.oid())?;
    let (access, index) = match source.kind() {
        Kind::Scalar => (Access::Get(oid.as_oid().join([0]).ok()?), Vec::new()),
        Kind::Column => (Access::Column, index(source).unwrap_or_default()),
        _ => return None,
    };
    let mut object = Object::new(plain_name(source.name())?, oid, access);
    object.help = first_sentence(source.description());
    object.unit = first_sentence(source.units());
    object.enums = source.effective_enums().iter().map(|it| (it.value, it.label.clone())).collect();
    match source.ty().map(|syntax| (syntax, syntax.effective_base())) {
        // As for the built-in objects, such as sysUpTime.
        Some((_, BaseType::TimeTicks)) => {
            (object.scale, object.unit) = (Scale::try_from(0.01).ok(), Some("s".into()));
        }
        Some((syntax, BaseType::OctetString | BaseType::Bits)) => object.format = format(syntax),
        _ => object.scale = scale(source.effective_display_hint()),
    }
    Some(Entry { object, index })
}

fn first_sentence(text: &str) -> Option<String> {
    let mut sentence = String::new();
    for word in text.split_whitespace() {
        if sentence.len() + word.len() > MAX_HELP {
            sentence.push_str("...");
            break;
        }
        sentence.extend([if sentence.is_empty() { "" } else { " " }, word]);
        // A word with another dot in it is an abbreviation, such as "e.g.".
        if word.strip_suffix('.').is_some_and(|rest| !rest.contains('.')) {
            sentence.pop();
            break;
        }
    }
    (!sentence.is_empty()).then_some(sentence)
}

/// The scale for the display hint `d-N`, which puts a decimal point before the last N digits.
fn scale(hint: &str) -> Option<Scale> {
    let digits = hint.strip_prefix("d-")?.parse::<u8>().ok().filter(|&digits| digits > 0)?;
    format!("1e-{digits}").parse::<f64>().ok()?.try_into().ok()
}

/// The format that is closest to an OCTET STRING's display hint (RFC 2579 section 3.1).
fn format(syntax: Type<'_>) -> Format {
    let lineage = iter::successors(Some(syntax), |it| it.parent()).take(MAX_DERIVATIONS);
    let is_a = |name| lineage.clone().any(|it| it.name() == name);
    match syntax.effective_display_hint() {
        _ if syntax.effective_base() == BaseType::Bits => Format::Hex,
        // InetAddress has no hint, because another object says which kind of address it is.
        _ if is_a("InetAddress") || is_a("InetAddressIPv6") || is_a("Ipv6Address") => {
            Format::Address
        }
        // In SMIv1, these have no hint.
        _ if is_a("MacAddress") || is_a("PhysAddress") => Format::Mac,
        "1x:" => Format::Mac,
        "1d.1d.1d.1d" => Format::Address,
        hint if hint.starts_with("2d-1d-1d,1d:1d:1d.1d") => Format::DateAndTime,
        hint if hint.contains(['x', 'd', 'o']) => Format::Hex,
        _ => Format::Text,
    }
}

/// The index of a column's table. `None` if the encoding of any part is unknown, as when the module
/// that defines its type is missing. Rows are then identified by their raw arcs.
fn index(column: mib_rs::Object<'_>) -> Option<Vec<IndexPart>> {
    let sources = Vec::from_iter(column.effective_indexes().take(MAX_INDEX_PARTS + 1));
    let (mut parts, mut names) = (Vec::new(), HashSet::new());
    for (position, source) in (1..).zip(&sources) {
        if position > MAX_INDEX_PARTS || source.implied() && position < sources.len() {
            return None;
        }
        // An index may list one object twice, and each part needs a label of its own.
        let mut name = plain_name(source.name())?;
        while !names.insert(name.clone()) {
            name = plain_name(&format!("{name}_{position}"))?;
        }
        parts.push(index_part(name, *source)?);
    }
    Some(parts)
}

fn index_part(name: String, source: Index<'_>) -> Option<IndexPart> {
    let Some(syntax) = source.ty() else {
        // Most vendors' tables use ifIndex, which is known even without IF-MIB.
        let built_in = Catalogue::built_in().by_name(&name)?;
        return built_in.index.iter().find(|part| part.name == name).cloned();
    };
    let kind = match syntax.effective_base() {
        BaseType::Integer32
        | BaseType::Unsigned32
        | BaseType::Gauge32
        | BaseType::Counter32
        | BaseType::TimeTicks => IndexKind::Integer,
        // SMIv1's NetworkAddress has an arc for its kind before the address.
        BaseType::IpAddress if syntax.name() == "NetworkAddress" => return None,
        BaseType::IpAddress => IndexKind::Ipv4,
        BaseType::ObjectIdentifier if source.implied() => IndexKind::ImpliedOid,
        BaseType::ObjectIdentifier => IndexKind::Oid,
        BaseType::OctetString | BaseType::Bits | BaseType::Opaque => {
            let fixed = Some(source.fixed_size()).filter(|&(_, is_fixed)| is_fixed);
            match (format(syntax), fixed.map(|(bytes, _)| bytes)) {
                (Format::Text, None) if source.implied() => IndexKind::ImpliedString,
                (_, None) if source.implied() => IndexKind::ImpliedHex,
                (Format::Text, None) => IndexKind::String,
                (Format::Address, None) => IndexKind::Address,
                (_, None) => IndexKind::Hex,
                (Format::Mac, Some(6)) => IndexKind::Mac,
                (Format::Address, Some(4)) => IndexKind::Ipv4,
                (Format::Address, Some(16)) => IndexKind::Ipv6,
                // Without a hint that says so, a string of fixed size is seldom text.
                (Format::Text, Some(bytes)) if !syntax.effective_display_hint().is_empty() => {
                    IndexKind::FixedString(bytes.try_into().ok()?)
                }
                (_, Some(bytes)) => IndexKind::FixedHex(bytes.try_into().ok()?),
            }
        }
        _ => return None,
    };
    Some(IndexPart { name, kind })
}
