//! Definitions as `name=value` texts separated by NULs, so a field can be added without a new version.

use std::fmt::Display;
use std::str::FromStr;

/// Declares a struct of optional fields with its `encode` and `decode`.
macro_rules! described {
    ($(#[$doc:meta])* $name:ident { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq)]
        pub struct $name {
            $($(#[$field_doc])* pub $field: Option<$type>,)*
        }

        impl $name {
            pub fn encode(&self) -> Vec<u8> {
                let mut bytes = Vec::new();
                $($crate::described::put(&mut bytes, stringify!($field), &self.$field);)*
                bytes
            }

            /// A field that is absent or unreadable is `None`.
            pub fn decode(bytes: &[u8]) -> $name {
                let text = String::from_utf8_lossy(bytes);
                $name { $($field: $crate::described::get(&text, stringify!($field)),)* }
            }
        }
    };
}

pub(crate) use described;

pub(crate) fn put(bytes: &mut Vec<u8>, name: &str, value: &Option<impl Display>) {
    if let Some(value) = value {
        bytes.extend_from_slice(format!("{name}={value}\0").as_bytes());
    }
}

pub(crate) fn get<T: FromStr>(text: &str, name: &str) -> Option<T> {
    text.split('\0').find_map(|field| field.strip_prefix(name)?.strip_prefix('='))?.parse().ok()
}
