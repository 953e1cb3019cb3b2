//! The records that each hold one block of a port's or a switch's table.

use crate::{BlockNum, GuidBlock, LftBlock, Lid, MftBlock, PKeyBlock, PortNum, SlToVlTable, VlArbitrationBlock};

sa_record! {
    /// LinearForwardingTableRecord (IBA 15.2.5.6).
    LftRecord[72] of LftComponent {
        Lid: 16 => lid, set_lid: Lid;
        Block: 16 => block, set_block: BlockNum;
        Reserved: 32 by Ignored;
        Table: 512 => table, set_table: LftBlock;
    }
}

sa_record! {
    /// MulticastForwardingTableRecord (IBA 15.2.5.8).
    MftRecord[72] of MftComponent {
        Lid: 16 => lid, set_lid: Lid;
        Position: 4 => position, set_position: u8;
        Reserved1: 3 by Ignored;
        Block: 9 => block, set_block: u16;
        Reserved2: 32 by Ignored;
        Table: 512 => table, set_table: MftBlock;
    }
}

sa_record! {
    /// SLtoVLMappingTableRecord (IBA 15.2.5). Both port numbers are zero on an HCA.
    SlToVlRecord[16] of SlToVlComponent {
        Lid: 16 => lid, set_lid: Lid;
        InputPort: 8 => input_port, set_input_port: PortNum;
        OutputPort: 8 => output_port, set_output_port: PortNum;
        Reserved: 32 by Ignored;
        Table: 64 => table, set_table: SlToVlTable;
    }
}

sa_record! {
    /// VLArbitrationTableRecord (IBA 15.2.5).
    VlArbitrationRecord[72] of VlArbitrationComponent {
        Lid: 16 => lid, set_lid: Lid;
        Port: 8 => port, set_port: PortNum;
        Block: 8 => block, set_block: u8;
        Reserved: 32 by Ignored;
        Table: 512 => table, set_table: VlArbitrationBlock;
    }
}

sa_record! {
    /// P_KeyTableRecord (IBA 15.2.5).
    PKeyTableRecord[72] of PKeyTableComponent {
        Lid: 16 => lid, set_lid: Lid;
        Block: 16 => block, set_block: u16;
        Port: 8 => port, set_port: PortNum;
        Reserved: 24 by Ignored;
        Table: 512 => table, set_table: PKeyBlock;
    }
}

sa_record! {
    /// GUIDInfoRecord (IBA 15.2.5).
    GuidInfoRecord[72] of GuidInfoComponent {
        Lid: 16 => lid, set_lid: Lid;
        Block: 8 => block, set_block: u8;
        Reserved1: 8 by Ignored;
        Reserved2: 32 by Ignored;
        Guid0: 64; Guid1: 64; Guid2: 64; Guid3: 64; Guid4: 64; Guid5: 64; Guid6: 64; Guid7: 64;
    }
    embeds table, set_table: GuidBlock = Guid0, 512;
}

impl GuidInfoComponent {
    pub const SLOTS: [Self; GuidBlock::SLOTS] =
        [Self::Guid0, Self::Guid1, Self::Guid2, Self::Guid3, Self::Guid4, Self::Guid5, Self::Guid6, Self::Guid7];
}
