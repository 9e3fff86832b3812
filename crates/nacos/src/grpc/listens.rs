//! The keys that a session listens to: under whose rights, and in which spelling.

use confluo_core::access::{Caller, Right};
use confluo_core::configs::{ConfigError, Key, Listening};
use confluo_core::fleet::Member;
use confluo_protocol::nacos::config::{
    ConfigBatchListenRequest, ConfigChangeBatchListenResponse, ConfigChangeNotifyRequest, ListenContext,
};
use confluo_protocol::nacos::{Reply, code};
use foldhash::HashMap;

use super::answer::Refusal;
use super::pushes::{Pushes, Subject};
use crate::write::{authorize, may};

/// How a client writes a key's namespace. It looks keys up by that very string, so it must get the same back.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Spelling {
    /// The default namespace, as every SDK but Java 3.x has it.
    Blank,
    Named,
}

#[derive(Default)]
pub(super) struct Listens {
    /// The core bounds their number.
    keys: HashMap<Key, Listen>,
    member: Option<Member>,
}

struct Listen {
    /// Outlasts its token, but not its user.
    caller: Caller,
    /// Which [`Spelling`]s are in use.
    spelled: [bool; 2],
}

impl Listens {
    /// Takes a place in the fleet, once there is a key that it may listen to.
    pub(super) fn join(
        &mut self,
        caller: &Caller,
        request: &ConfigBatchListenRequest,
        join: impl FnOnce() -> Option<Member>,
    ) {
        let is_allowed = |context| parse(context).is_ok_and(|(key, _)| may(caller, Right::Read, &key));
        if self.member.is_none() && request.config_listen_contexts.iter().any(is_allowed) {
            self.member = join();
        }
    }

    /// A key that is not allowed, or cannot exist, is left out and named in the answer's message. The request fails
    /// only if that is true of all: an SDK has many keys in one batch, and ignores every change in a failed one.
    pub(super) fn update(
        &mut self,
        listening: &Listening,
        caller: &Caller,
        request: ConfigBatchListenRequest,
    ) -> Result<Reply<ConfigChangeBatchListenResponse>, Refusal> {
        let (mut changed_configs, mut any_taken, mut first_refusal) = (Vec::new(), false, None);
        for context in request.config_listen_contexts {
            let outcome = match request.listen {
                Some(false) => self.remove(listening, &context).map(|()| false),
                _ => self.add(listening, caller, &context),
            };
            any_taken |= outcome.is_ok();
            match outcome {
                Ok(false) => {}
                Ok(true) => {
                    let ListenContext { data_id, group, tenant, .. } = context;
                    changed_configs.push(ConfigChangeNotifyRequest { data_id, group, tenant });
                }
                Err(refusal) if refusal.code == code::OVER_LIMIT => return Err(refusal),
                Err(refusal) => drop(first_refusal.get_or_insert(refusal)),
            }
        }
        let mut reply = Reply::ok(ConfigChangeBatchListenResponse { changed_configs });
        match first_refusal {
            Some(refusal) if !any_taken => return Err(refusal),
            Some(refusal) => reply.status.message = format!("some keys are left out: {}", refusal.message),
            None => {}
        }
        Ok(reply)
    }

    /// Whether the client's md5 is out of date.
    fn add(&mut self, listening: &Listening, caller: &Caller, context: &ListenContext) -> Result<bool, Refusal> {
        let (key, spelling) = parse(context)?;
        authorize(caller, Right::Read, &key)?;
        let differs = match listening.listen(&key, &context.md5) {
            // It is registered, and hears when the source is back. A query now would only fail.
            Err(ConfigError::Unavailable(_)) => false,
            compared => compared?,
        };
        self.member.iter().for_each(|member| member.holds(&key, &context.md5));
        let listen = self.keys.entry(key).or_insert_with(|| Listen { caller: caller.clone(), spelled: [false; 2] });
        listen.caller = caller.clone();
        listen.spelled[spelling as usize] = true;
        Ok(differs)
    }

    fn remove(&mut self, listening: &Listening, context: &ListenContext) -> Result<(), Refusal> {
        let (key, spelling) = parse(context)?;
        if let Some(listen) = self.keys.get_mut(&key) {
            listen.spelled[spelling as usize] = false;
            if !listen.spelled.contains(&true) {
                self.keys.remove(&key);
                listening.unlisten(&key);
                self.member.iter().for_each(|member| member.release(&key));
            }
        }
        Ok(())
    }

    pub(super) fn check_rights(&mut self, listening: &Listening) {
        for (key, _) in self.keys.extract_if(|key, listen| !may(&listen.caller, Right::Read, key)) {
            listening.unlisten(&key);
            self.member.iter().for_each(|member| member.release(&key));
        }
    }

    pub(super) fn changed(&self, key: &Key, pushes: &mut Pushes) {
        let Some(listen) = self.keys.get(key) else { return };
        for spelling in [Spelling::Blank, Spelling::Named] {
            if listen.spelled[spelling as usize] {
                pushes.raise(Subject::Change(key.clone(), spelling));
            }
        }
    }

    /// The push for a change, if the client still listens and still may.
    pub(super) fn notice(&self, key: &Key, spelling: Spelling) -> Option<ConfigChangeNotifyRequest> {
        self.keys
            .get(key)
            .filter(|listen| listen.spelled[spelling as usize] && may(&listen.caller, Right::Read, key))?;
        let tenant = if spelling == Spelling::Blank { "" } else { key.namespace() };
        Some(ConfigChangeNotifyRequest {
            data_id: key.data_id().into(),
            group: key.group().into(),
            tenant: tenant.into(),
        })
    }
}

fn parse(context: &ListenContext) -> Result<(Key, Spelling), ConfigError> {
    let spelling = if context.tenant.is_empty() { Spelling::Blank } else { Spelling::Named };
    Ok((Key::new(&context.tenant, &context.group, &context.data_id)?, spelling))
}
