//! Which objects a request reads and how they rank. Upstream follows no imports here, and no profile groups.

use std::sync::Arc;

use confluo_env::profile::{self, ExpressionError};
use confluo_env::{Charset, Document, Format, Property, split_list_key, uniform};

use crate::keyed::{Address, Found, Order, Place, SHARED, Wanted};
use crate::{Coordinates, Record, SourceError};

const ON_PROFILE: &str = "spring.config.activate.on-profile";
/// Of each pair, the second is read only if the first is not there.
const FLAT: [&str; 2] = ["properties", "json"];
const YAML: [&str; 2] = ["yml", "yaml"];

pub(super) struct Layout {
    /// Each application has a folder.
    pub(super) has_folders: bool,
    pub(super) charset: Charset,
}

impl Layout {
    fn stem(&self, place: Place<'_>) -> String {
        let name = if self.has_folders { format!("{}/{SHARED}", place.application) } else { place.application.into() };
        Place { application: &name, ..place }.joined("-")
    }

    fn wanted(&self, place: Place<'_>, extension: &str) -> Wanted {
        let (stem, folder) = (self.stem(place), place.label.map(|label| format!("{label}/")).unwrap_or_default());
        place.wanted(Address::key(format!("{folder}{stem}.{extension}")), format!("s3:{stem}"))
    }

    pub(super) fn plan(&self, at: &Coordinates) -> Vec<Wanted> {
        let order = Order::standard(at);
        order
            .places()
            .flat_map(|place| [FLAT, YAML].concat().into_iter().map(move |it| self.wanted(place, it)))
            .collect()
    }

    /// `found` is in the order of the plan: for each place, the flat formats and then YAML.
    pub(super) fn records(
        &self,
        at: &Coordinates,
        found: &[(Wanted, Option<Arc<Found>>)],
    ) -> Result<Vec<Record>, SourceError> {
        let mut records = Vec::new();
        for pair in found.chunks(2) {
            let Some((wanted, object)) = pair.iter().find_map(|(wanted, it)| Some((wanted, it.as_ref()?))) else {
                continue;
            };
            let key = &wanted.address.key;
            let refuse = |cause: &dyn std::fmt::Display| SourceError::refused(&format!("s3:{key}"), cause);
            let format = if key.ends_with(".properties") { Format::Properties } else { Format::Yaml };
            let documents =
                confluo_env::parse(format, &object.bytes, self.charset).map_err(|it| refuse(&it))?.into_documents();
            let named = match YAML.iter().any(|extension| key.ends_with(extension)) {
                true => active(at, wanted, documents).map_err(|error| refuse(&error))?,
                false => vec![(wanted.name.clone(), documents.into_iter().flatten().collect())],
            };
            for (name, document) in named {
                let unplaced = document.into_iter().map(|(key, property)| (key, Property::new(property.value, None)));
                records.push(Record {
                    name,
                    version: object.version.clone(),
                    ..wanted.record(unplaced.collect(), false)
                });
            }
        }
        Ok(records)
    }
}

/// The documents of a YAML file that apply, strongest first, with upstream's names for them.
fn active(
    at: &Coordinates,
    file: &Wanted,
    documents: Vec<Document>,
) -> Result<Vec<(String, Document)>, ExpressionError> {
    let is_for_profile = file.chosen_by.as_ref().is_some_and(|(_, profile)| profile.is_some());
    let mut active = Vec::new();
    for (index, document) in documents.into_iter().enumerate().rev() {
        let conditions = document.iter().filter(|(key, _)| uniform(split_list_key(key).0) == uniform(ON_PROFILE));
        let conditions = conditions.map(|(_, it)| it.value.to_string()).collect::<Vec<_>>().join(",");
        let holds =
            |expression: &str| profile::matches(expression.trim(), |name| at.profile_list().any(|it| it == name));
        if !conditions.is_empty() && !conditions.split(',').map(holds).collect::<Result<Vec<_>, _>>()?.contains(&true) {
            continue;
        }
        let name = match conditions {
            _ if conditions.is_empty() || is_for_profile => file.name.clone(),
            _ if profile::is_valid_name(&conditions) => format!("{}-{conditions}", file.name),
            _ => format!("{}-{}", file.name, at.profiles),
        };
        active.push((name, index + 1, document));
    }
    let names: Vec<_> = active.iter().map(|(name, ..)| name.clone()).collect();
    let is_shared = |name: &String| names.iter().filter(|other| *other == name).count() > 1;
    let numbered =
        |(name, number, it)| (if is_shared(&name) { format!("{name} (document #{number})") } else { name }, it);
    Ok(active.into_iter().map(numbered).collect())
}
