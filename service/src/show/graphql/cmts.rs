//! What discovery has stored: a CMTS's view of each modem, and the outcome of walking the CMTS.

use async_graphql::{Context, Result, SimpleObject};

use super::{
    context::QueryContext,
    modem::{ChannelKind, Codewords},
    types::DateTime,
    value::weight,
};
use crate::{
    show::database::ReadKind,
    store::{
        Key,
        discovered::{self, Among, Channel, CmtsState, View},
    },
    support::time::Timestamp,
};

/// A modem's registration state and upstream signal, as its CMTS reports them.
#[derive(SimpleObject)]
pub(super) struct CmtsView {
    cmts: String,
    /// The registration state, such as `operational` or `initialRanging`.
    state: String,
    online: bool,
    /// The time of the first walk that found the modem in its current online or offline state.
    since: DateTime,
    /// When the walk that read `upstream` started. Null while the modem is offline.
    collected_at: Option<DateTime>,
    /// True if `collectedAt` is null, or if a walk that was due since then has not updated it.
    stale: bool,
    upstream: Vec<CmtsChannel>,
}

/// What a CMTS receives from one modem on one upstream channel.
#[derive(SimpleObject)]
struct CmtsChannel {
    /// The channel's ifIndex on the CMTS. The modem has a different ifIndex for the same channel.
    if_index: u32,
    /// Matches the `channelId` of a channel in the modem's `upstream`.
    channel_id: Option<u32>,
    /// The CMTS's name for the interface.
    name: Option<String>,
    kind: ChannelKind,
    /// The power that the CMTS receives, in dBmV.
    power: Option<f64>,
    /// The signal-to-noise ratio, in dB. For OFDMA, the mean RxMER.
    snr: Option<f64>,
    #[graphql(flatten)]
    codewords: Codewords,
}

pub(super) fn view(context: &Context<'_>, key: Key) -> Result<Option<CmtsView>> {
    QueryContext::resolve(context, |query| {
        query.count_reads(1);
        let store = &query.store;
        let mut views = store.read(ReadKind::Discovery, |it| {
            discovered::views(it.connection()?, Among::Keys(&[key]))
        })?;
        let view = views.pop().map(|view| CmtsView::new(view, store.now));
        let channels = view.as_ref().map_or(0, |it| it.upstream.len());
        query.count_values(channels.max(1) * weight(context.field()))?;
        Ok(view)
    })
}

impl CmtsView {
    fn new(View { cmts, modem, upstreams }: View, now: Timestamp) -> Self {
        Self {
            cmts,
            state: modem.state.to_string(),
            online: modem.state.is_online(),
            since: DateTime(modem.since),
            collected_at: upstreams.as_ref().map(|it| DateTime(it.at)),
            stale: upstreams.as_ref().is_none_or(|it| it.is_stale(now)),
            upstream: upstreams.into_iter().flat_map(|it| it.channels).map(Into::into).collect(),
        }
    }
}

impl From<Channel> for CmtsChannel {
    fn from(channel: Channel) -> Self {
        Self {
            if_index: channel.if_index,
            channel_id: channel.channel_id,
            name: channel.name.as_deref().map(Into::into),
            kind: ChannelKind::upstream(channel.kind),
            power: channel.reception.power_dbmv,
            snr: channel.reception.snr_db,
            codewords: channel.reception.codewords.into(),
        }
    }
}

/// The outcome of the latest walks of a CMTS's modem table.
#[derive(SimpleObject)]
pub(super) struct Discovery {
    /// When the last walk started.
    attempted_at: Option<DateTime>,
    /// When a walk last read the whole table.
    completed_at: Option<DateTime>,
    /// What went wrong in the last walk.
    error: Option<String>,
}

impl From<&CmtsState> for Discovery {
    fn from(state: &CmtsState) -> Self {
        Self {
            attempted_at: state.started_at.map(DateTime),
            completed_at: state.completed_at.map(DateTime),
            error: state.error.clone(),
        }
    }
}
