//! Which addresses may call, and whose word counts for where a request came from.

use std::net::{IpAddr, SocketAddr};
use std::str::FromStr;

use ipnet::IpNet;

/// A range of addresses such as `10.0.0.0/8`, or one address.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Cidr(IpNet);

/// A text that is not a [`Cidr`].
#[derive(Clone, Debug, thiserror::Error)]
#[error("`{0}` is neither an address nor a range such as 10.0.0.0/8")]
pub struct CidrError(String);

impl FromStr for Cidr {
    type Err = CidrError;

    fn from_str(text: &str) -> Result<Self, CidrError> {
        let range = text.parse().or_else(|_| text.parse::<IpAddr>().map(IpNet::from));
        range.map(Self).map_err(|_| CidrError(text.to_owned()))
    }
}

/// The rules about addresses.
#[derive(Clone, Debug, Default)]
pub struct Network {
    /// The clients that may call. Empty admits all.
    pub allow: Vec<Cidr>,
    /// The peers whose `X-Forwarded-For` is believed.
    pub trusted_proxies: Vec<Cidr>,
}

impl Network {
    /// The client behind `peer`, given the request's `X-Forwarded-For` headers in order.
    ///
    /// Each proxy appends the address that it saw, so the list is read from the right for as long as its author is
    /// trusted. Whatever stands further left was written by the client.
    pub fn client<'a>(&self, peer: IpAddr, forwarded_for: impl DoubleEndedIterator<Item = &'a [u8]>) -> IpAddr {
        let mut hops = forwarded_for.rev().flat_map(|header| header.rsplit(|&byte| byte == b','));
        let mut client = peer.to_canonical();
        while contains(&self.trusted_proxies, client)
            && let Some(hop) = hops.next().and_then(parse_hop)
        {
            client = hop.to_canonical();
        }
        client
    }

    /// Whether `client` may call at all.
    pub fn admits(&self, client: IpAddr) -> bool {
        self.allow.is_empty() || contains(&self.allow, client.to_canonical())
    }
}

pub(super) fn contains(ranges: &[Cidr], address: IpAddr) -> bool {
    ranges.iter().any(|range| range.0.contains(&address))
}

/// Some proxies add the port.
fn parse_hop(hop: &[u8]) -> Option<IpAddr> {
    let hop = str::from_utf8(hop).ok()?.trim();
    hop.parse().or_else(|_| hop.parse::<SocketAddr>().map(|socket| socket.ip())).ok()
}
