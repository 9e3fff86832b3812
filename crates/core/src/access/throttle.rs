//! Slows down guessing. Failures count against the address that they come from and never against a user alone, so a
//! stranger cannot lock anybody out from elsewhere.

use std::collections::{HashMap, HashSet};
use std::net::{IpAddr, Ipv6Addr};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::time::Instant;

use super::password::{Fingerprint, Fingerprinter};

/// The wrong passwords that one address may try for one user, at once and then in each minute.
pub const GUESSES_PER_USER: u32 = 10;
/// The same, for all users together.
pub const GUESSES_PER_ADDRESS: u32 = 100;
const WINDOW: Duration = Duration::from_secs(60);
/// The most budgets, and the most wrong passwords, that are remembered.
const MAX_REMEMBERED: usize = 16_384;

pub(super) struct Throttle {
    fingerprints: Fingerprinter,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// When each budget will be whole again.
    whole_at: HashMap<Fingerprint, Instant>,
    wrong: HashSet<Fingerprint>,
}

/// One try of one password.
#[derive(Clone, Copy)]
pub(super) struct Attempt {
    guess: Fingerprint,
    /// Each budget that it draws on, and what it costs there.
    budgets: [(Fingerprint, Duration); 2],
}

impl Throttle {
    pub(super) fn new() -> Self {
        Self { fingerprints: Fingerprinter::new(), state: Mutex::default() }
    }

    /// `account` is the id of the stored user of that name, so that a new password is not remembered as wrong.
    pub(super) fn attempt(&self, client: IpAddr, name: &str, account: Option<u64>, password: &str) -> Attempt {
        // One IPv6 host commands a whole /64.
        let origin = match client.to_canonical() {
            IpAddr::V6(address) => Ipv6Addr::from_bits(address.to_bits() >> 64 << 64).into(),
            address => address,
        };
        let budgets = [
            (self.fingerprints.of((origin, name)), WINDOW / GUESSES_PER_USER),
            (self.fingerprints.of(origin), WINDOW / GUESSES_PER_ADDRESS),
        ];
        Attempt { guess: self.fingerprints.of((origin, name, account, password)), budgets }
    }

    /// Takes the price of a guess, or says how long to wait.
    ///
    /// Repeating a wrong password tells a guesser nothing and is free, so that an instance left with an old password
    /// does not use up the budget of its neighbours behind the same address.
    pub(super) fn admit(&self, attempt: &Attempt) -> Result<Admission, Duration> {
        let (mut state, now) = (self.state.lock(), Instant::now());
        if state.wrong.contains(&attempt.guess) {
            return Ok(Admission::KnownWrong);
        }
        let charged =
            attempt.budgets.map(|(key, cost)| (key, state.whole_at.get(&key).map_or(now, |at| now.max(*at)) + cost));
        if let Some(wait) =
            charged.iter().map(|(_, at)| at.duration_since(now + WINDOW)).max().filter(|wait| !wait.is_zero())
        {
            return Err(wait);
        }
        if state.whole_at.len() >= MAX_REMEMBERED {
            // Those who have spent least are forgotten first.
            state.whole_at.retain(|_, at| *at > now + WINDOW / 2);
            if state.whole_at.len() >= MAX_REMEMBERED / 2 {
                state.whole_at.clear();
            }
        }
        state.whole_at.extend(charged);
        Ok(Admission::Charged)
    }

    /// Gives the price back if the password was right.
    pub(super) fn settle(&self, attempt: &Attempt, was_right: bool) {
        let mut state = self.state.lock();
        if was_right {
            for (key, cost) in attempt.budgets {
                state.whole_at.entry(key).and_modify(|at| *at -= cost);
            }
        } else {
            if state.wrong.len() >= MAX_REMEMBERED {
                state.wrong.clear();
            }
            state.wrong.insert(attempt.guess);
        }
    }
}

/// How an attempt was let in.
#[derive(PartialEq, Eq)]
pub(super) enum Admission {
    Charged,
    KnownWrong,
}
