//! Which objects a request reads and how they rank. Upstream has rules of its own here, unlike Boot's.

use std::sync::Arc;

use confluo_env::{Charset, Document, Format, Property, profile};

use crate::keyed::{Address, Found, Order, Place, SHARED, Wanted};
use crate::{Coordinates, Record, SourceError};

/// Of each pair, the second is read only if the first is not there.
const FLAT: [&str; 2] = ["properties", "json"];
const YAML: [&str; 2] = ["yml", "yaml"];

pub(super) struct Layout {
    /// Each application has a folder.
    pub(super) has_folders: bool,
    pub(super) charset: Charset,
}

fn order(at: &Coordinates) -> Order<'_> {
    // The earlier profile wins.
    Order { profiles: at.profile_list().map(Some).collect(), ..Order::standard(at) }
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
        let mut order = order(at);
        order.profiles.push(None);
        order
            .places()
            .flat_map(|place| [FLAT, YAML].concat().into_iter().map(move |it| self.wanted(place, it)))
            .collect()
    }

    pub(super) fn records(
        &self,
        at: &Coordinates,
        found: &[(Wanted, Option<Arc<Found>>)],
    ) -> Result<Vec<Record>, SourceError> {
        let (order, mut records) = (order(at), Vec::<Record>::new());
        // Merges the documents of the object at `from` that `takes` their `on-profile`, and names the result after `to`.
        let mut add = |from, to, extensions: [&str; 2], takes: &dyn Fn(Option<&str>) -> bool| {
            let object = extensions.into_iter().find_map(|extension| {
                let address = self.wanted(from, extension).address;
                found.iter().find(|(wanted, _)| wanted.address == address)?.1.as_ref().map(|it| (address.key, it))
            });
            let Some((key, object)) = object else { return Ok(()) };
            let format = if key.ends_with(".properties") { Format::Properties } else { Format::Yaml };
            let parsed = confluo_env::parse(format, &object.bytes, self.charset);
            let documents = parsed.map_err(|error| SourceError::refused(&format!("s3:{key}"), error))?.into_documents();
            let taken = documents.into_iter().filter(|document| takes(activation(document).as_deref())).flatten();
            let merged: Document = taken.map(|(key, property)| (key, Property::new(property.value, None))).collect();
            let record = Record { version: object.version.clone(), ..self.wanted(to, "").record(merged, false) };
            if !record.document.is_empty() && !records.iter().any(|it| (&it.name, it.id) == (&record.name, record.id)) {
                records.push(record);
            }
            Ok::<_, SourceError>(())
        };
        for place in order.places() {
            add(place, place, FLAT, &|_| true)?;
            add(place, place, YAML, &|on| on.is_none() || on == place.profile)?;
        }
        for &label in &order.labels {
            for place in order.places().filter(|place| place.label == label) {
                let plain = Place { profile: None, ..place };
                add(plain, plain, FLAT, &|_| true)?;
                add(plain, place, YAML, &|on| on == place.profile)?;
                add(plain, plain, YAML, &|on| on.is_none())?;
            }
            for &application in &order.names {
                let plain = Place { application, profile: None, label };
                let holds =
                    |on: &str| profile::matches(on, |name| at.profile_list().any(|it| it == name)).unwrap_or(false);
                add(plain, plain, YAML, &|on| {
                    on.is_some_and(|on| on.contains(['!', '&', '|', '(', ',']) && holds(on))
                })?;
            }
        }
        Ok(records)
    }
}

fn activation(document: &Document) -> Option<String> {
    let keys = ["spring.config.activate.on-profile", "spring.config.activate.onProfile"];
    keys.into_iter().find_map(|key| Some(document.get(key)?.value.to_string()))
}
