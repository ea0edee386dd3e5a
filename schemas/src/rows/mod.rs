//! One struct for each table. All times are nanoseconds on the aligned timeline, from the launch.
//!
//! A row's id is its position in its table, which [`Writer::add`](crate::Writer::add) returns.
//! Fields called `name`, `api`, `kind` or `kernel` that are numbers come from
//! [`Writer::name`](crate::Writer::name).

/// Declares a struct whose fields are, in order, the columns of a table in the `raw` schema.
macro_rules! table {
    ($(#[$doc:meta])* $row:ident in $table:literal { $($(#[$field_doc:meta])* $field:ident: $type:ty,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq)]
        pub struct $row {
            $($(#[$field_doc])* pub $field: $type,)*
        }

        impl $crate::Row for $row {
            const TABLE: &'static str = $table;
            const COLUMNS: &'static [(&'static str, $crate::ColumnType)] =
                &[$((stringify!($field), <$type as $crate::ToCell>::TYPE),)*];

            #[inline]
            fn write(&self, cells: &mut $crate::CellWriter) {
                $($crate::ToCell::put(&self.$field, cells);)*
            }
        }

        impl $crate::FromRow for $row {
            #[inline]
            fn read(cells: &mut $crate::CellReader) -> ::anyhow::Result<Self> {
                Ok(Self { $($field: $crate::FromRow::read(cells)?,)* })
            }
        }
    };
}

mod analysis;
mod blocks;
mod gpu;
mod metrics;
mod mpi;
mod run;
mod samples;

pub use analysis::*;
pub use blocks::*;
pub use gpu::*;
pub use metrics::*;
pub use mpi::*;
pub use run::*;
pub use samples::*;
